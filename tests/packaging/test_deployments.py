"""Web, two beats and two workers on real servers, with nothing installed but what a user would have."""

import csv
import re
import shlex
import signal
import subprocess
from collections import defaultdict
from contextlib import ExitStack
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest
from cryptography.fernet import Fernet

from tests.packaging.installers import INSTALLERS
from tests.support.deployment import ROOT, Scaled
from tests.support.ledger import rows
from tests.support.servers import mcp_server
from tests.support.servers.model_server import Call, Say
from tests.support.servers.services import PgBouncer, TlsRedis
from tests.support.servers.tls import certify
from tests.support.skipping import require
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

ROLES = ("web", "beat", "beat", "worker", "worker")


@pytest.fixture
def deploy(installed, tmp_path):
    with ExitStack() as stack:

        def migrated(way, database_url, redis_url):
            horus = stack.enter_context(Scaled(tmp_path, database_url, redis_url))
            horus.bin = installed(way)
            horus.env.update(
                HORUS_TASK_PATH=str(Path(__file__).parent / "handlers"), HORUS_TASK_MODULES="shop"
            )
            horus.migrate()
            return horus

        yield migrated


def use_both_tools(request):
    replies = (
        Call("price", {"item": "tea"}),
        Call("stock", {"item": "tea"}),
        Say(" and ".join(request.tool_results)),
    )
    return replies[len(request.tool_results)]


def assert_every_kind_of_work_fires(horus, receiver, model_server):
    horus.start(*ROLES)
    model_server.script("tiny", use_both_tools)
    model = "--model", "tiny", "--base-url", model_server.openai_url
    tools = "--tool", "price", "--mcp-command", shlex.join([str(horus.bin / "python"), mcp_server.__file__])
    horus.horus("agent", "create", "clerk", *model, *tools)
    targets = {
        "callback": {"handler_url": receiver.url("/callback")},
        "handler": {"task": "describe-installation"},
        "agent": {"agent": "clerk", "prompt": "How is tea?", "deliver_to": [receiver.url("/delivery")]},
    }
    ids = {
        name: horus.api("POST", "/schedules", {"name": name, "cron": "every 2s", **target})["id"]
        for name, target in targets.items()
    }
    runs = {name: first_finished_run(horus, schedule) for name, schedule in ids.items()}

    assert {name: run["error"] for name, run in runs.items() if run["status"] != "succeeded"} == {}
    assert receiver.at("/callback")[0].json["name"] == "callback"
    installation = runs["handler"]["output"]
    assert Path(installation["horus"]).is_relative_to(horus.bin.parent)
    assert not installation["has_pytest"]
    assert runs["agent"]["output"] == "tea costs 3 and 12 of tea"
    assert b"tea costs 3 and 12 of tea" in receiver.wait_for(path="/delivery", timeout=60)[0].body
    assert_stops_cleanly(horus)


def first_finished_run(horus, schedule):
    def finished():
        return [run for run in horus.api("GET", f"/schedules/{schedule}/runs")["runs"] if run["finished_at"]]

    return wait_for(finished, 180, lambda: horus.logs)[-1]


def assert_stops_cleanly(horus):
    for process in horus.processes:
        assert process.is_alive, process.output
        process.signal(signal.SIGTERM)
    assert [process.wait() for process in horus.processes] == [0] * len(ROLES)
    assert "Traceback" not in horus.logs


@pytest.mark.parametrize("way", INSTALLERS)
def test_each_installation_fires_every_kind_of_work(
    way, deploy, database_server, redis_server, receiver, model_server
):
    horus = deploy(way, database_server.create_database(), redis_server.url())
    assert_every_kind_of_work_fires(horus, receiver, model_server)


def test_the_wheel_works_through_pgbouncer_and_on_redis_with_tls_and_refuses_a_wrong_certificate(
    deploy, database_server, receiver, model_server, tmp_path
):
    require("PgBouncer", PgBouncer.available())
    require("Redis", TlsRedis.available())
    with PgBouncer(database_server) as pooler, TlsRedis() as redis:
        horus = deploy("wheel", pooler.through(database_server.create_database()), redis.url())
        assert_every_kind_of_work_fires(horus, receiver, model_server)

        certify(tmp_path)
        trusting_another = redis.url().replace(str(redis.certificate), str(tmp_path / "certificate.pem"))
        for role in ("beat", "worker"):
            refused = horus.horus(role, check=False, REDIS_URL=trusting_another)
            assert refused.returncode == 1
            assert "certificate verify failed" in " ".join(refused.stderr.split())


def test_200_schedules_fire_every_two_seconds_for_a_minute_and_each_slot_arrives_once(
    deploy, database_server, redis_server, receiver
):
    horus = deploy("wheel", database_server.create_database(), redis_server.url())
    horus.start(*ROLES)
    # With `all`, a slow machine makes slots late. The default policy would drop them by design.
    fields = {"cron": "every 2s", "catch_up_policy": "all"}
    first_slots = {}
    for number in range(200):
        path = f"/{number}"
        schedule = horus.api(
            "POST", "/schedules", {"name": f"s{number}", "handler_url": receiver.url(path), **fields}
        )
        first_slots[path] = int(datetime.fromisoformat(schedule["next_run_at"]).timestamp())
    end = max(first_slots.values()) + 60
    slots, lateness = defaultdict(list), []

    def all_reached_the_end():
        for request in receiver.requests[len(lateness) :]:
            slot = request.json["slot"]
            slots[request.path].append(slot)
            lateness.append(request.arrived - slot)
        return all(slots[path] and slots[path][-1] >= end for path in first_slots)

    wait_for(all_reached_the_end, 600, lambda: horus.logs)
    assert_stops_cleanly(horus)

    assert all_reached_the_end()
    assert slots == {
        path: list(range(first, int(slots[path][-1]) + 1, 2)) for path, first in first_slots.items()
    }
    assert rows(horus, "SELECT count(DISTINCT lease) FROM tasks_app_run") == [(2,)]
    print(f"{len(lateness)} slots arrived, the latest {max(lateness):.2f} s after its time.")


def test_the_example_product_takes_two_customers_from_sign_up_to_erasure_on_their_own_keys(
    deploy, database_server, redis_server, model_server
):
    horus = deploy("wheel", database_server.create_database(), redis_server.url())
    horus.env["HORUS_ENCRYPTION_KEYS"] = Fernet.generate_key().decode()
    horus.start("web", "beat", "worker")
    model_server.script("tiny", Say("Drink water."))
    keys = {"acme": "sk-first-customer", "globex": "sk-second-customer"}
    program = [horus.bin / "python", ROOT / "examples/product/product.py"]
    done = subprocess.run(
        [*program, "tiny", model_server.openai_url, *keys.values()],
        env={"HORUS_URL": horus.url, "HORUS_API_KEY": horus.key},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr + horus.logs

    results, erased, afterwards = done.stdout.partition("Erased acme. Tenants left: default globex\n")
    for customer in keys:
        assert f"task.completed for {customer}-1: Drink water." in results
    invoice = {row["tenant"]: Decimal(row["cost_usd"]) for row in csv.DictReader(afterwards.splitlines())}
    assert erased and invoice == dict.fromkeys(keys, Decimal("0.000105"))
    calls = [
        (re.search(r"staff of (\w+)", call.text)[1], call.headers["Authorization"])
        for call in model_server.requests
    ]
    assert sorted(calls) == [(customer, f"Bearer {key}") for customer, key in keys.items()]
    assert not [key for key in keys.values() if key in horus.logs + done.stdout]
