"""Workers with two versions of a project, behind a web and a beat that have none."""

import psutil

from tests.support.ledger import rows
from tests.support.projects import Project
from tests.support.waiting import wait_for

OLD = """
import horus

@horus.task("shared", cron="every 1s", max_attempts=1)
def shared(ctx, payload):
    return "old"
"""
NEW = """
import horus

@horus.task("added", cron="every 1s", max_attempts=1)
@horus.task("shared", accounts=["shop"], cron="every 1s", max_attempts=1)
def shared(ctx, payload):
    return "new"
"""


def test_a_rolling_deploy_fails_no_run_and_suspends_no_schedule(scaled, tmp_path):
    project = Project(tmp_path)
    scaled.env.update(HORUS_TASK_MODULES="", HORUS_TASK_CONCURRENCY="2")
    scaled.migrate()
    # They share the workers' settings, on a host without the project.
    scaled.start("web", "beat", **project.variables)
    project.write("jobs.py", OLD)
    (old,) = scaled.start("worker", **project.variables)
    # The fork server and two children, before anything has run.
    wait_for(lambda: len(psutil.Process(old.pid).children(recursive=True)) == 3)
    old_processes = psutil.Process(old.pid).children(recursive=True)

    def results(name):
        query = "SELECT output FROM tasks_app_run r JOIN tasks_app_job j ON j.id = job_id"
        return [
            output for (output,) in rows(scaled, f"{query} WHERE name = '{name}' AND status = 'succeeded'")
        ]

    project.write("jobs.py", "raise RuntimeError('half deployed')")
    broken = scaled.horus("worker", check=False, **project.variables)
    assert (broken.returncode, broken.stderr.count("\n")) == (1, 1) and "half deployed" in broken.stderr

    # The schedules arrive before any worker has the new code.
    project.write("jobs.py", NEW)
    assert "2 created" in scaled.horus("sync", "--prune", **project.variables).stdout
    scaled.api("POST", "/accounts", {"name": "shop", "kind": "app"})
    key = scaled.api("POST", "/accounts/shop/keys", {})["key"]
    scaled.api("POST", "/schedules", {"name": "shops", "cron": "every 1s", "task": "shared"}, key)
    old.expect("another version of added")
    old.expect("another version of shared")

    scaled.start("worker", **project.variables)
    wait_for(lambda: min(len(results("added")), len(results("shops"))) >= 3, 60, lambda: scaled.logs)
    assert old.stop() == 0
    so_far = len(results("shared"))
    wait_for(lambda: len(results("shared")) > so_far, 60, lambda: scaled.logs)

    assert (set(results("shared")), set(results("added") + results("shops"))) == ({"old", "new"}, {"new"})
    harmed = "attempt > 1 OR status NOT IN ('queued', 'running', 'succeeded')"
    assert rows(scaled, f"SELECT status, error FROM tasks_app_run WHERE {harmed}") == []
    assert rows(scaled, "SELECT DISTINCT enabled, suspended_reason FROM schedules_schedule") == [(True, None)]
    assert not [process for process in old_processes if process.is_running()]
    assert "Traceback" not in scaled.logs
