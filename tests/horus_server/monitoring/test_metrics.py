import re
from decimal import Decimal

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from horus.core import redis
from schedules.operations import create_schedule
from tasks_app.leases import heartbeats
from tasks_app.lifecycle.work import Result
from tasks_app.models import Role
from tasks_app.operations import create_one_off
from tasks_app.targets.agent.profiles import create_agent
from tests.support import engine
from tests.support.deployment import ROOT
from tests.support.servers.model_server import Say


class Scrape:
    def __init__(self, client):
        reply = client.get("/metrics", headers={"Accept": "text/plain;version=0.0.4"})
        assert reply.status_code == 200 and reply["Content-Type"].startswith("text/plain")
        families = text_string_to_metric_families(reply.content.decode())
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        (value,) = [s.value for s in self.samples if (s.name, s.labels) == (f"horus_{name}", labels)]
        return value


@pytest.fixture
def scrape(transactional_db, api, operator):
    """Counters are added to at a commit, so these tests commit."""
    redis.client().flushall()
    client = api(operator).client
    return lambda: Scrape(client)


def test_only_an_operator_may_read_them(api, manager, shop):
    answers = [api(account).client.get("/metrics").status_code for account in (None, manager, shop)]
    assert answers == [401, 403, 403]


def test_a_slot_is_followed_from_overdue_to_ended(scrape, time, operator):
    create_schedule(operator, {"name": "s", "cron": "* * * * *", "task": "echo", "max_attempts": 1})
    time.set("2026-06-01T12:04:02")
    assert scrape()("overdue_seconds") == 182

    engine.tick()
    time.advance(seconds=7)
    read = scrape()
    assert read("overdue_seconds") == 0 and read("skipped_slots_total", reason="missed") == 3
    assert (read("queued_runs", kind="task"), read("queue_age_seconds", kind="task")) == (1, 9)

    works = engine.start()
    read = scrape()
    assert (read("queued_runs", kind="task"), read("open_runs", status="running")) == (0, 1)

    # An ending that is stored twice, as after a lost answer, counts once.
    for _ in range(2):
        engine.finish(works, Result.failure("No."))
    read = scrape()
    assert [read("runs_total", kind="task", status=status) for status in ("failed", "succeeded")] == [1, 0]
    assert [read("lateness_seconds_bucket", kind="task", le=le) for le in ("5.0", "10.0", "+Inf")] == [
        0,
        1,
        1,
    ]
    assert read("lateness_seconds_sum", kind="task") == 9


def test_silent_processes_stop_counting(scrape, time):
    heartbeats.register(Role.BEAT, [])
    time.advance(seconds=30)
    for _ in range(2):
        heartbeats.register(Role.WORKER, [])
    read = scrape()
    assert (read("processes", role="beat"), read("processes", role="worker")) == (0, 2)


def test_tokens_and_cost_are_counted_and_the_example_alerts_name_real_series(
    scrape, operator, worker, model_server
):
    name = 'a "quoted" \\ name'
    model_server.script("tiny", Say(input_tokens=1000, output_tokens=100))
    prices = {"input_price": Decimal(2), "output_price": Decimal(10)}
    create_agent({"name": name, "model": "tiny", "base_url": model_server.openai_url, **prices})
    for _ in range(2):
        create_one_off(operator, {"agent": name, "prompt": "Hello"})
    worker.drain()
    read = scrape()
    assert [read("tokens_total", agent=name, type=type) for type in ("input", "output")] == [2000, 200]
    assert read("cost_usd_total", agent=name) == pytest.approx(0.006)
    assert read("unpriced_calls_total", agent=name) == 0

    (group,) = yaml.safe_load((ROOT / "deploy/alerts.yaml").read_text())["groups"]
    for rule in group["rules"]:
        (series,) = set(re.findall(r"horus_\w+", rule["expr"]))
        labels = [sample.labels for sample in read.samples if sample.name == series]
        assert labels, series
        for label, values in re.findall(r'(\w+)=~"(.*?)"', rule["expr"]):
            assert set(values.split("|")) <= {found[label] for found in labels}


def test_counters_are_left_out_rather_than_zero_while_redis_is_away(api, operator, monkeypatch):
    monkeypatch.setattr(redis, "_avoid_until", float("inf"))
    text = api(operator).client.get("/metrics").text
    assert "horus_queued_runs" in text
    assert "_total" not in text
