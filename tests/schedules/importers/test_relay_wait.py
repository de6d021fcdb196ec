"""`wait: true`, with a real Celery worker of another project's."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from horus.sdk.context import Context
from tasks_app.targets.handler.built_in import celery_relay
from tests.support.deployment import Process
from tests.support.engine import at
from tests.support.servers.services import Redis, free_port
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

PAYLOAD = {"task": "shop.sell", "args": ["tea"], "wait": True}


@pytest.fixture
def backend(redis_server):
    with Redis() as server:
        yield server


@pytest.fixture
def shop_folder(redis_server, backend, tmp_path, monkeypatch, settings):
    for name, value in (("BROKER_URL", redis_server.url()), ("RESULT_BACKEND", backend.url())):
        monkeypatch.setenv(f"HORUS_CELERY_{name}", value)
        setattr(settings, f"HORUS_CELERY_{name}", value)
    for name, prefix in (("TRANSPORT_OPTIONS", "shop:"), ("RESULT_OPTIONS", "results:")):
        monkeypatch.setenv(f"HORUS_CELERY_{name}", f'{{"global_keyprefix": "{prefix}"}}')
        setattr(settings, f"HORUS_CELERY_{name}", {"global_keyprefix": prefix})
    env = {"SHOP_BROKER": redis_server.url(), "SHOP_RESULTS": backend.url()}
    command = [sys.executable, str(Path(__file__).with_name("other_app.py")), "worker"]
    their_worker = Process(command, env, tmp_path / "worker.log")
    try:
        their_worker.expect("ready")
        yield tmp_path
    finally:
        their_worker.stop(signal.SIGKILL)


def attempt(slot=None, log=print):
    return celery_relay.send_task(Context("id", "run", 1, slot, "cron", None, "admin", on_log=log), PAYLOAD)


def test_a_run_takes_the_tasks_exception_its_result_or_a_timeout(shop_folder, worker, api, operator):
    client = api(operator)

    def run(**options):
        fields = {"task": "horus.celery", "payload": PAYLOAD, "max_attempts": 1}
        task = client.post("/tasks", fields | options).json()
        worker.drain()
        return client.get(f"/tasks/{task['task_id']}").json()["runs"][0]

    failed = run()
    assert failed["error"] == "RuntimeError: The Celery task raised OutOfStock: There is no tea."
    assert "other_app.py" in client.get(f"/traces/{failed['id']}").content.decode()

    (shop_folder / "tea").touch()
    sold = run()
    assert (sold["status"], sold["output"]) == ("succeeded", {"sold": "tea", "slot": None})

    (shop_folder / "closed").touch()
    assert run(timeout_secs=1)["error"] == "Timed out after 1 s."


def test_a_retry_outlives_an_outage_and_repeats_only_what_failed(shop_folder, backend):
    with pytest.raises(Exception, match="There is no tea"):
        attempt()
    (shop_folder / "tea").touch()
    (shop_folder / "closed").touch()
    logs = []
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(attempt, at("2027-01-04T08:00"), logs.append)
        try:
            wait_for(lambda: logs)
            backend.stop()
            wait_for(lambda: "Still waiting" in logs[-1])
            backend.start()
        finally:
            (shop_folder / "closed").unlink()
        assert waiting.result() == attempt() == {"sold": "tea", "slot": "2027-01-04T08:00:00+00:00"}
    assert (shop_folder / "tries").read_text() == "tea\ntea\n"


def test_a_backend_that_cannot_be_used_is_named_before_anything_is_sent(redis_server, settings):
    # With no broker, sending would raise another error.
    for url, why in [
        ("", "has no HORUS_CELERY_RESULT_BACKEND"),
        ("django-db", "Only your own app can read django-db"),
        ("rpc://", "must be a URL"),
        ("pigeon://me:hunter2@loft", "HORUS_CELERY_RESULT_BACKEND cannot be used.*pigeon"),
        (f"redis://127.0.0.1:{free_port()}", "HORUS_CELERY_RESULT_BACKEND cannot be used"),
        (redis_server.url().replace("//", "//me:hunter2@"), "HORUS_CELERY_RESULT_BACKEND cannot be used"),
        (redis_server.url().replace("//", "//me:hunter2/x@"), "is not the URL of a result backend"),
    ]:
        settings.HORUS_CELERY_RESULT_BACKEND = url
        with pytest.raises(Exception, match=why) as raised:
            attempt()
        assert "hunter2" not in str(raised.value)
