"""Real beats and workers on real PostgreSQL and Redis."""

import signal
import subprocess
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import pairwise

import psycopg
import yaml

from tests.support.deployment import ROOT
from tests.support.waiting import wait_for

STEP = timedelta(seconds=2)


def test_two_beats_and_two_workers_account_for_every_slot_once(scaled, receiver, model_server):
    scaled.env["SCHEDULE_RUNS_KEPT"] = "1000"
    scaled.migrate()
    scaled.horus("agent", "create", "helper", "--model", "tiny", "--base-url", model_server.openai_url)
    # One of each pair is started by the stock Celery command.
    stock = [scaled.spawn("celery", "-A", "horus", role) for role in ("beat", "worker")]
    _, beat, worker = scaled.start("web", "beat", "worker")
    for process in stock:
        process.expect("Beat ready|Worker ready")
    targets = [
        {"agent": "helper", "prompt": "Hello"},
        {"task": "echo"},
        *[{"handler_url": receiver.url()}] * 3,
    ]
    first_slot = {}
    for number in range(200):
        fields = {"name": f"s{number}", "cron": "every 2s", **targets[number % len(targets)]}
        schedule = scaled.api("POST", "/schedules", fields)
        first_slot[schedule["id"]] = datetime.fromisoformat(schedule["next_run_at"])

    with psycopg.connect(scaled.env["DATABASE_URL"], autocommit=True) as database:

        def rows(query):
            return database.execute(query).fetchall()

        thrice = (
            "SELECT job_id FROM tasks_app_task WHERE status = 'completed' GROUP BY 1 HAVING count(*) >= 3"
        )
        wait_for(lambda: len(rows(thrice)) == 200, 120, lambda: scaled.logs[-3000:])
        assert [process.stop() for process in (beat, stock[0], worker, stock[1])] == [0, 0, 0, 0]

        next_slot = dict(rows("SELECT job_id::text, next_run_at FROM schedules_schedule"))
        tasks = rows("SELECT job_id::text, slot, coalesce(last_slot, slot), missed_slots FROM tasks_app_task")
        runs = rows("SELECT task_id::text, kind, status, lease FROM tasks_app_run WHERE status <> 'queued'")
        usage = rows("SELECT count(*) FROM tasks_app_usage")[0][0]

    spans = defaultdict(list)
    for schedule, first, last, missed in sorted(tasks):
        assert last - first == STEP * max(missed - 1, 0)
        spans[schedule].append((first, last))
    assert spans.keys() == first_slot.keys()
    for schedule, covered in spans.items():
        assert covered[0][0] == first_slot[schedule]
        assert all(after[0] == before[1] + STEP for before, after in pairwise(covered))
        assert covered[-1][1] + STEP == next_slot[schedule]

    assert {status for _, _, status, _ in runs} == {"succeeded"}
    assert len({lease for *_, lease in runs}) == 2
    delivered = Counter(request.headers["webhook-id"] for request in receiver.requests)
    assert delivered == Counter(task for task, kind, *_ in runs if kind == "http")
    assert set(delivered.values()) == {1}
    assert len(model_server.requests) == usage == sum(kind == "agent" for _, kind, *_ in runs)
    assert "Traceback" not in scaled.logs


def test_each_compose_service_runs_its_very_command_and_passes_its_health_check(scaled, receiver):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]

    def here(command):
        # Only the container's address differs: the test must stay on loopback, and on a free port.
        return [word.replace("8765", str(scaled.port)).replace("0.0.0.0", "127.0.0.1") for word in command]

    def healthy(name):
        _, program, *arguments = here(services[name]["healthcheck"]["test"])
        return (
            subprocess.run([scaled.bin / program, *arguments], env=scaled.env, capture_output=True).returncode
            == 0
        )

    assert "Run: horus migrate" in scaled.horus("beat", check=False).stderr
    assert scaled.spawn(*here(services["migrate"]["command"])).wait() == 0
    assert not healthy("worker")
    scaled.key = scaled.horus("key", "create").stdout.strip()
    running = {}

    def up(name):
        running[name] = scaled.spawn(*here(services[name]["command"]))
        running[name].expect("is serving|ready")
        assert healthy(name)

    def scheduler():
        status, report = scaled.request("GET", "/api/health/scheduler", headers={"Host": "any.name"})
        return status, report.get("detail")

    up("web")
    assert scheduler() == (503, "No beat is alive.")
    up("beat")
    task = scaled.api("POST", "/tasks", {"handler_url": receiver.url()})["task_id"]
    assert scheduler() == (503, "Runs are queued, and no worker for the queue http is alive.")
    up("worker")
    wait_for(lambda: scaled.api("GET", f"/tasks/{task}")["status"] == "completed")
    assert scheduler() == (200, None)
    assert [process.stop(signal.SIGTERM) for process in running.values()] == [0, 0, 0]
