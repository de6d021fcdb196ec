import sqlite3
from datetime import UTC, datetime

import pytest
from django.db.migrations.recorder import MigrationRecorder

from horus.core import redis
from tasks_app.leases import heartbeats
from tasks_app.models import Agent, Kind, Process, Role
from tests.support import engine
from tests.support.servers.services import free_port


@pytest.fixture
def problems(horus, time):
    time.now = datetime.now(UTC)

    def find():
        printed = horus.attempt("doctor")
        lines = [line for line in printed.out.splitlines() if not line.startswith("ok ")]
        assert printed.code == bool(lines) and all(line.startswith("PROBLEM") for line in lines)
        # The test's clock stands still while this host's goes on.
        return {line[9:24].strip(): line[24:] for line in lines if line[9:24].strip() != "clock"}

    return find


def serve(kinds=Kind.values):
    Process.objects.all().delete()
    heartbeats.register(Role.BEAT, [heartbeats.FIRING])
    heartbeats.register(Role.WORKER, kinds)


def test_a_sound_deployment_passes_every_check(horus):
    serve()
    lines = horus("doctor").out.splitlines()
    assert len(lines) == 14 and all(line.startswith("ok ") for line in lines)


def test_it_says_what_to_start(problems):
    found = problems()
    assert found.keys() == {"beats", "workers"} and all("Start `horus " in text for text in found.values())


def test_the_sdk_beside_the_scheduler_is_a_problem(problems, tmp_path, monkeypatch):
    (tmp_path / "horus_sdk-0.1.0.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert "Uninstall horus-sdk, then reinstall horus-scheduler" in problems()["code"]


def test_telemetry_that_cannot_work_is_a_problem(problems, settings):
    settings.SENTRY_DSN, settings.HORUS_TRACING, settings.HORUS_TRACING_PROTOCOL = "nonsense", True, "grpc"
    found = problems()["telemetry"]
    assert "SENTRY_DSN must be" in found and "not grpc" in found


def test_a_beat_that_does_not_fire_is_a_problem(problems):
    heartbeats.register(Role.BEAT, [])
    assert "HORUS_OS_DISABLE_SCHEDULER" in problems()["beats"]


def test_a_queue_is_missed_only_when_a_schedule_needs_it(problems, horus):
    serve([Kind.HTTP])
    assert problems() == {}
    horus("schedule", "create", "s", "--cron", "@daily", "--task", "echo")
    assert "--queues task" in problems()["workers"]


def test_overdue_slots_and_long_queues_are_named(problems, brief, time):
    time.advance(minutes=3)
    serve()
    assert "such as brief" in problems()["schedules"]
    engine.tick()
    assert problems() == {}
    time.advance(minutes=6)
    serve()
    assert "due for over five minutes" in problems()["workers"]


def test_a_skewed_clock_is_measured(horus, time):
    time.now = datetime.now(UTC)
    time.advance(hours=-1)
    assert "PROBLEM  clock          This host's clock is 36" in horus.attempt("doctor").out


def test_missing_provider_keys_are_named_and_never_shown(problems, horus, monkeypatch):
    serve()
    Agent.objects.create(name="a", model="anthropic:claude", fallbacks=[{"model": "openai:gpt"}])
    Agent.objects.create(name="own", model="tiny", base_url="http://127.0.0.1:1/v1", api_key_env="OWN_KEY")
    Agent.objects.create(name="keyless", model="tiny", base_url="http://127.0.0.1:1/v1")
    Agent.objects.create(name="retired", model="openai:gpt", api_key_env="OLD_KEY", active=False)
    missing = "ANTHROPIC_API_KEY (agent a), OPENAI_API_KEY (agent a), OWN_KEY (agent own). "
    assert f"Not set here: {missing}" in problems()["provider keys"]
    for variable in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OWN_KEY"):
        monkeypatch.setenv(variable, "s3cret")
    assert problems() == {} and "s3cret" not in horus.attempt("doctor").out


def test_missing_migrations_end_the_examination(problems):
    MigrationRecorder.Migration.objects.filter(app="sessions").delete()
    assert problems() == {"migrations": "Some are not applied. Run `horus migrate`."}


def test_a_broker_that_is_down_is_a_problem(problems, settings, monkeypatch):
    serve()
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    monkeypatch.setattr(redis, "client", redis.client.__wrapped__)
    assert problems()["broker"].startswith("REDIS_URL: Redis cannot be used")


def test_a_database_that_is_absent_or_down_is_one_finding_and_nothing_is_created(embedded):
    down = {"DATABASE_URL": f"postgres://horus:s3cret@127.0.0.1:{free_port()}/horus"}
    for variables, advice in (({}, "Start `horus serve`"), (down, "Check DATABASE_URL")):
        done = embedded.horus("doctor", check=False, **variables)
        assert (done.returncode, done.stderr) == (1, "horus: Found 1 problem.\n")
        assert advice in done.stdout.splitlines()[-1] and "s3cret" not in done.stdout
    assert not (embedded.folder / "data").exists()


def test_an_old_sqlite_is_named_by_the_doctor_and_refused_at_boot(horus, problems, settings, monkeypatch):
    settings.HORUS_EMBEDDED = True
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    # `horus serve` starts by migrating.
    for cause in (problems()["database"], horus.refused("migrate"), horus.refused("schedule", "list")):
        assert "SQLite 3.34.1, and Horus needs 3.35 or later" in cause
