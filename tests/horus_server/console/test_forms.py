import re

import pytest
from django.test import Client

from horus.accounts.models import Account, ApiKey
from horus_server.console.admin.definitions.agent_form import AgentForm
from horus_server.console.admin.schedules.form import ScheduleForm
from horus_server.console.formats import address
from schedules.inputs import ScheduleInput
from schedules.models import Change, Schedule
from schedules.operations import create_schedule, run_now
from tasks_app.models import Agent, Channel, Run, Task
from tasks_app.operations import cancel_task
from tasks_app.operations.subscriptions import create_subscription
from tasks_app.targets.agent.profiles import AgentInput
from tests.horus_server.console.rows import add_rows, send_back


def submit(console, page, **typed):
    return send_back(console, console.get(page), **typed)


@pytest.fixture
def callback(operator):
    target = {"handler_url": "https://shop.example/cron?token=hush1", "headers": {"X-Key": "hush2"}}
    return create_schedule(operator, {"name": "sync", "cron": "@daily", **target})


@pytest.mark.parametrize(("form", "accepted"), [(ScheduleForm, ScheduleInput), (AgentForm, AgentInput)])
def test_a_form_shows_every_field_that_its_operation_takes(form, accepted):
    assert {name for names in form.sections.values() for name in names} == set(accepted().fields)


def test_a_refusal_is_the_apis_and_shows_at_its_field(console, api, operator):
    fields = {"name": "sync", "cron": "61 * * * *", "kind": "task", "task": "echo"}
    errors = submit(console, address(Schedule, "add"), **fields).context["form"].errors
    assert errors == api(operator).post("/schedules", fields).json()["errors"]


def test_an_edit_keeps_masked_secrets_and_is_recorded(console, callback):
    page = address(Schedule, "edit", callback.pk)
    assert "hush" not in console.get(page).text + submit(console, page, cron="@hourly").text
    job = Schedule.objects.get().job
    assert (job.handler_url, job.headers) == (callback.job.handler_url, {"X-Key": "hush2"})
    change = Change.objects.latest("pk")
    assert (change.actor, change.way, change.fields) == ("admin", "admin", ["cron"])


def test_metadata_is_set_kept_and_cleared_and_stays_text_on_its_events_page(console, operator, callback):
    page = address(Schedule, "edit", callback.pk)
    assert "metadata" in submit(console, page, metadata='{"user": 42}').context["form"].errors
    submit(console, page, metadata='{"user": "<b>42"}')
    submit(console, page, cron="@hourly")
    assert Schedule.objects.get().job.metadata == {"user": "<b>42"}

    create_subscription(operator, {"url": "https://shop.example/events"})
    cancel_task(operator, run_now(operator, callback.pk).task_id)
    event = Task.objects.get(kind="delivery")
    for shown in (address(Schedule, "change", callback.pk), address(Task, "change", event.pk)):
        assert "&lt;b&gt;42" in console.get(shown).text
    submit(console, page, metadata="")
    assert Schedule.objects.get().job.metadata == {}


def test_an_agents_outcome_tools_can_be_turned_off(console):
    submit(console, address(Agent, "add"), name="helper", model="tiny", base_url="http://127.0.0.1:9/v1")
    agent = Agent.objects.get()
    assert agent.outcome_tools
    submit(console, address(Agent, "edit", agent.pk), outcome_tools=False)
    assert not Agent.objects.get().outcome_tools


def test_a_channels_url_is_never_shown_again(console):
    shown = submit(console, address(Channel, "add"), name="chat", url="json://ops:hush@127.0.0.1:9/hush").text
    page = address(Channel, "edit", Channel.objects.get().pk)
    assert "hush" not in shown + console.get(page).text + submit(console, page, tenants="*").text
    assert "hush" in Channel.objects.get().url


def test_a_key_is_shown_once_and_works_until_revoked(console, shop):
    key = re.search(r"h-secret[^>]*>(.+?)<", submit(console, address(ApiKey, "add"), account="shop").text)[1]
    stored, program = shop.keys.get(), Client(headers={"Authorization": f"Bearer {key}"})
    for page in (address(ApiKey), address(ApiKey, "change", stored.pk), address(Account, "change", shop.pk)):
        assert key not in console.get(page).text
    assert program.get("/api/schedules").status_code == 200
    console.post(address(ApiKey, "revoke", stored.pk))
    assert program.get("/api/schedules").status_code == 401


def test_schedules_are_paused_and_deleted_in_bulk(console, callback):
    ticked = {"_selected_action": callback.pk, "index": 0}
    console.post(address(Schedule), {"action": "pause_selected", **ticked})
    assert not Schedule.objects.get().enabled
    question = console.post(address(Schedule), {"action": "delete_chosen", **ticked})
    assert Schedule.objects.exists()
    console.post(address(Schedule), {**dict(question.context["repeated"]), "confirmed": "yes"})
    assert not Schedule.objects.exists()
    assert [change.action for change in Change.objects.filter(way="admin").order_by("pk")] == [
        "paused",
        "deleted",
    ]


def test_a_trial_takes_a_post_and_is_marked(console, callback):
    page = address(Schedule, "trial", callback.pk)
    assert console.get(page).status_code == 405
    assert "It sends nothing" in console.post(page, follow=True).text
    assert Task.objects.get().trial


def test_a_task_is_cancelled_and_retried(console, operator, callback):
    task = run_now(operator, callback.pk).task
    for command in ("cancel", "retry"):
        console.post(address(Task, command, task.pk))
    assert [run.status for run in task.runs.order_by("pk")] == ["cancelled", "queued"]


def test_a_page_left_open_cannot_answer_a_later_question(console):
    add_rows("shop")
    run = Run.objects.get(status="paused")
    reply = {"text": "Yes", "question_id": run.pk}
    assert "asked something else" in console.post(address(Run, "answer", run.pk), reply, follow=True).text
    del reply["question_id"]
    assert "asked something else" in console.post(address(Run, "answer", run.pk), reply, follow=True).text
    assert Run.objects.get(pk=run.pk).answer is None


def test_a_watched_urls_query_is_hidden_and_outlasts_an_edit_of_the_list(console, operator):
    Agent.objects.create(name="helper", model="openai:gpt-5")
    feed, page = "https://news.example/feed?token=hush", "https://news.example/page"
    target = {"agent": "helper", "prompt": "Brief me.", "watch": [feed]}
    schedule = create_schedule(operator, {"name": "digest", "cron": "@daily", **target})
    for shown in (address(Schedule, "change", schedule.pk), address(Schedule, "edit", schedule.pk)):
        text = console.get(shown).content.decode()
        assert "feed?***" in text and "hush" not in text

    submit(console, address(Schedule, "edit", schedule.pk), watch=f"https://news.example/feed?***\n{page}")
    assert Schedule.objects.get().job.watch == [feed, page]
