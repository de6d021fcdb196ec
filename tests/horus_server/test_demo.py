import pytest

from horus_server import demo
from schedules.models import Schedule
from schedules.operations import update_schedule
from tasks_app.models import Agent
from tasks_app.targets.agent.profiles import update_agent


@pytest.fixture(autouse=True)
def installed(operator, settings, monkeypatch):
    monkeypatch.setattr(demo, "_receiving", False)
    settings.HORUS_LISTENING_URL = "http://127.0.0.1:8765"
    settings.HORUS_DEMO_MODEL, settings.HORUS_DEMO_BASE_URL = "tiny", "http://127.0.0.1:9/v1"
    demo.install(operator)


def named(name):
    return Schedule.objects.get(job__name=name)


def test_edits_outlast_restarts_and_the_callback_follows_the_port(operator, settings):
    update_schedule(operator, named("demo-summary").id, {"cron": "0 6 * * *"})
    update_schedule(operator, named("demo-agent").id, {"enabled": False})
    settings.HORUS_LISTENING_URL = "http://127.0.0.1:9000"
    demo.install(operator)
    assert (named("demo-summary").cron, named("demo-agent").enabled) == ("0 6 * * *", False)
    assert named("demo-callback").job.handler_url == "http://127.0.0.1:9000/demo/receiver"

    demo.remove(operator)
    assert [str(schedule) for schedule in Schedule.objects.all()] == ["demo-summary"]


def test_an_edit_of_the_agent_stays_until_the_settings_change(operator, settings):
    update_agent(Agent.objects.get(), {"model": "mine"})
    demo.install(operator)
    assert Agent.objects.get().model == "mine"
    settings.HORUS_DEMO_MODEL = "large"
    demo.install(operator)
    assert Agent.objects.get().model == "large"
