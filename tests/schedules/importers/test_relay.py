import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis

from horus.sdk.context import Context
from tasks_app.targets.handler.built_in import celery_relay
from tests.support.deployment import Process
from tests.support.engine import at
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

OTHER_APP = [sys.executable, str(Path(__file__).with_name("other_app.py"))]
SENT = ("launch", "routed", "sync", "Отчёт")


def send(slot=None, **payload):
    return celery_relay.send_task(
        Context("task", "run", 1, slot, "cron", None, "admin"), {"task": "shop.record", **payload}
    )


def test_a_real_worker_gets_from_horus_what_it_got_from_the_real_beat(
    importer, move_in, redis_server, tmp_path, monkeypatch
):
    env, journal = {"SHOP_BROKER": redis_server.url(), "LANG": "C.UTF-8"}, tmp_path / "received.jsonl"
    journal.touch()
    monkeypatch.setenv("HORUS_CELERY_BROKER_URL", redis_server.url())
    monkeypatch.setenv("HORUS_CELERY_TRANSPORT_OPTIONS", '{"global_keyprefix": "shop:"}')
    monkeypatch.setenv("CELERY_BROKER_URL", redis_server.url(db=1))

    def received(count):
        wait_for(lambda: journal.read_text().count("\n") >= count, 60, lambda: their_worker.output)
        return [json.loads(line) for line in journal.read_text().splitlines()]

    with ExitStack() as stack:
        their_worker = Process([*OTHER_APP, "worker"], env, tmp_path / "worker.log")
        stack.callback(their_worker.stop, signal.SIGKILL)
        # Until the worker has bound its queues, a message to an exchange goes nowhere.
        their_worker.expect(r"ready\.")
        subprocess.run([*OTHER_APP, "beat", *SENT], env=env, cwd=tmp_path, check=True)
        received(len(SENT))
        imported = importer("celery-beat", (tmp_path / "dump.json").read_bytes())
        run = move_in(imported)
        ids = {run(name)["output"]["id"] for name in SENT}
        messages = received(2 * len(SENT))

    assert {message.pop("id") for message in messages[len(SENT) :]} == ids
    from_beat = [
        {name: message[name] for name in message if name != "id"} for message in messages[: len(SENT)]
    ]
    assert sorted(messages[len(SENT) :], key=repr) == sorted(from_beat, key=repr)
    assert any("'${HOME}', 'no', '1e3', datetime.datetime(2100" in message["call"] for message in from_beat)
    assert {name: (schedule["cron"], schedule["timezone"]) for name, schedule in imported.named.items()} == {
        "celery.backend_cleanup": ("0 4 * * *", "UTC"),
        "launch": ("7 6 5 4 3 *", "UTC"),
        "routed": ("@every 90m", "UTC"),
        "sync": ("@every 90m", "UTC"),
        "Отчёт": ("30 8 * * MON#1", "Europe/Rome"),
    }
    for note in ("Left out: lights: Horus has no solar", "Left out: paused", "Check: celery.backend_cleanup"):
        assert note in imported.notes
    assert redis_server.url() not in imported.text


def test_only_on_holds_back_slots_on_other_weekdays_but_not_a_run_now(redis_server, settings):
    settings.HORUS_CELERY_BROKER_URL = redis_server.url()
    fridays = {"only_on": {"weekdays": ["FRI"], "timezone": "Asia/Tokyo"}, "expire_seconds": 60}
    slots = (at("2026-11-12T23:00"), at("2026-11-13T23:00"), None)

    assert [send(slot, **fridays)["sent"] for slot in slots] == [True, False, True]
    with redis.Redis.from_url(redis_server.url()) as broker:
        messages = [json.loads(message) for message in broker.lrange("celery", 0, -1)]
    assert [message["properties"]["expiration"] for message in messages] == ["60000", "60000"]


def test_a_broker_that_cannot_be_used_fails_the_run_without_its_password(redis_server, settings):
    for url, why in [
        ("", "This worker has no HORUS_CELERY_BROKER_URL"),
        (redis_server.url().replace("//", "//me:hunter2@"), "cannot be used"),
        (redis_server.url().replace("//", "//me:hunter2/x@"), "is not the URL of a broker"),
    ]:
        settings.HORUS_CELERY_BROKER_URL = url
        with pytest.raises(Exception, match=why) as raised:
            send()
        assert "hunter2" not in str(raised.value)


def test_the_payload_cannot_name_a_broker():
    with pytest.raises(ValueError, match="broker: Unknown field"):
        send(broker="memory://")
