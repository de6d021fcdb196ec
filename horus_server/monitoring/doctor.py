"""The checks of `horus doctor`. Each says what it found, or raises a Problem that says what to do."""

import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.db import connection

from horus.accounts.models import Tenant
from horus.core import clock, encryption, sentry
from horus.core.db import reencryption, storage
from horus.core.text import one_line
from horus_server.processes import boot
from schedules.beat import clock_jumps
from schedules.files import syncing
from schedules.files.errors import FileError
from schedules.files.progress import Bar
from schedules.models import Schedule
from tasks_app.leases import heartbeats, liveness
from tasks_app.model_calls.providers.variable_names import key_secrets, key_variables
from tasks_app.models import Agent, Job, Kind, Role, Run, Stage
from tasks_app.targets.handler import catalog, published
from tasks_app.telemetry.observer import tracing_fault

MAX_SKEW_SECONDS = 5
OVERDUE = timedelta(minutes=1)


class Problem(Exception):
    pass


class Finding(NamedTuple):
    subject: str
    is_problem: bool
    text: str


def findings() -> Iterator[Finding]:
    yield _find("broker", _broker)
    yield _find("code", _code)
    yield _find("telemetry", _telemetry)
    # The rest would only repeat that there is no database, or no schema.
    for subject, check in (("database", _database), ("migrations", _migrations)):
        yield (finding := _find(subject, check))
        if finding.is_problem:
            return
    yield _find("clock", _clock)
    yield _find("beats", _beats)
    yield _find("workers", _workers)
    yield _find("handlers", _handlers)
    if settings.HORUS_TASK_MODULES and not catalog.why_not_loaded():
        yield _find("declarations", _declarations)
    yield _find("provider keys", _provider_keys)
    yield _find("encryption", _encryption)
    yield _find("tenants' keys", _tenants_keys)
    yield _find("schedules", _schedules)


def _find(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, False, check())
    except (Problem, ImproperlyConfigured) as problem:
        return Finding(subject, True, one_line(str(problem)))
    except DatabaseError as error:
        return Finding(
            subject, True, f"{one_line(str(error))} Check DATABASE_URL, and that the server is up."
        )


def _start(role: Role) -> str:
    return "Start `horus serve`." if settings.HORUS_EMBEDDED else f"Start `horus {role}`, and read its log."


def _broker() -> str:
    if not settings.REDIS_URL:
        return "It runs inside `horus serve`."
    boot.check_redis()
    return "Redis answers."


def _code() -> str:
    if any(distributions(name="horus-sdk")):
        raise Problem(
            "horus-sdk is installed beside horus-scheduler, and each overwrites the other's files. "
            "Uninstall horus-sdk, then reinstall horus-scheduler, which includes all of it."
        )
    catalog.load_modules()
    boot.load_plugins()
    return "The handlers' modules and the plug-ins load."


def _telemetry() -> str:
    if faults := [*filter(None, (tracing_fault(), sentry.fault()))]:
        raise Problem(" ".join(faults))
    tracing, errors = ("on" if is_on else "off" for is_on in (settings.HORUS_TRACING, settings.SENTRY_DSN))
    return f"OpenTelemetry is {tracing}, and Sentry is {errors}."


def _database() -> str:
    storage.check_database_is_supported()
    name = connection.settings_dict["NAME"]
    if settings.HORUS_EMBEDDED and not Path(name).exists():
        raise Problem(f"{name} does not exist. Start `horus serve`, or set HORUS_DATA_DIR or DATABASE_URL.")
    storage.check_database_is_ours()
    return f"{connection.display_name} answers ({name})."


def _migrations() -> str:
    if not storage.is_migrated():
        raise Problem("Some are not applied. Run `horus migrate`.")
    return "All are applied."


def _clock() -> str:
    before, theirs, after = datetime.now(UTC), clock.now(), datetime.now(UTC)
    skew = max(before - theirs, theirs - after, timedelta(0)).total_seconds()
    if skew > MAX_SKEW_SECONDS:
        raise Problem(
            f"This host's clock is {skew:.0f} s from the database's, by which Horus fires. Turn on NTP."
        )
    if trouble := clock_jumps.recent_trouble(theirs):
        raise Problem(f"{trouble} Check how the database's host sets its time.")
    return "This host agrees with the database."


def _beats() -> str:
    beats = list(heartbeats.alive(Role.BEAT, clock.now()))
    if not beats:
        raise Problem(f"None is alive, so nothing fires. {_start(Role.BEAT)}")
    if not any(heartbeats.FIRING in beat.duties for beat in beats):
        raise Problem("None fires. Unset HORUS_OS_DISABLE_SCHEDULER, and keep SCHEDULE_TICK_SECONDS above 0.")
    return f"{len(beats)} alive."


def _workers() -> str:
    now = clock.now()
    served = liveness.served_kinds(now)
    if not served:
        raise Problem(f"None is alive, so nothing runs. {_start(Role.WORKER)}")
    for kind in sorted(set(Kind.values) - served):
        if Schedule.objects.filter(enabled=True, job__kind=kind).exists():
            raise Problem(
                f"Schedules need the queue {kind}, which none takes. Start `horus worker --queues {kind}`."
            )
    for stage in (Stage.READY, Stage.SENT, Stage.CAPPED):
        if run := Run.objects.filter(stage=stage, due_at__lt=now - 5 * OVERDUE).only("kind").first():
            raise Problem(
                f"Runs of kind {run.kind} have been due for over five minutes. Add workers, or raise a cap."
            )
    return f"{heartbeats.alive(Role.WORKER, now).count()} alive, for the queues {', '.join(sorted(served))}."


def _handlers() -> str:
    if not (publications := published.of_live_workers()):
        return "No worker has published any."
    known = {*catalog.built_in_handlers(), *(name for each in publications for name in each.handlers)}
    enabled = Job.objects.filter(schedule__enabled=True)
    for column in ("handler", "gate"):
        if job := enabled.exclude(**{column: None}).exclude(**{f"{column}__in": [*known, ""]}).first():
            raise Problem(
                f"No live worker has the handler {getattr(job, column)}, which the schedule {job.name} "
                "needs. Check the workers' HORUS_TASK_MODULES, and restart them."
            )
    return "Live workers have those that enabled schedules need."


def _declarations() -> str:
    try:
        with Bar() as bar:
            report = syncing.sync(bar, dry_run=True)
    except FileError as error:
        raise Problem(f"`horus sync` would be refused. {error}") from None
    if report.lines:
        return f"`horus sync` has work to do: {report.summary()}."
    return "The schedules are as they are declared."


def _provider_keys() -> str:
    missing = sorted(
        f"{variable} (agent {agent.name})"
        for agent in Agent.objects.filter(active=True)
        for variable in key_variables(agent)
        if not os.environ.get(variable)
    )
    if missing:
        raise Problem(
            f"Not set here: {', '.join(missing)}. Set them for the workers, or in the settings file."
        )
    return "Those that active agents name are set."


def _encryption() -> str:
    found = reencryption.survey()
    if found.missing:
        raise Problem(found.explanation)
    if not (keys := encryption.configured_keys()):
        return (
            "HORUS_ENCRYPTION_KEYS is not set, so signing secrets, headers and URLs are stored in the clear."
        )
    if found.stale:
        raise Problem(
            f"Rows in the clear, or under an older key: {found.stale:,}. Run `horus secret encrypt`."
        )
    return f"Every stored secret is under the key {encryption.key_id(keys[0])}."


def _tenants_keys() -> str:
    """Not a problem of the deployment's: some customer will always have a key yet to give."""
    missing = []
    for agent in Agent.objects.filter(active=True):
        users = Job.objects.filter(agent=agent, schedule__enabled=True).values("owner__tenant")
        for name in key_secrets(agent):
            lacking = Tenant.objects.filter(pk__in=users).exclude(secrets__name=name)
            missing += [f"{name} (tenant {tenant.name})" for tenant in lacking]
    if not (missing := sorted(set(missing))):
        return "Enabled schedules have the secrets that their agents name."
    return f"Secrets that enabled schedules lack: {len(missing):,}, such as {', '.join(missing[:5])}."


def _schedules() -> str:
    overdue = Schedule.objects.filter(wake_at__lt=clock.now() - OVERDUE)
    if first := overdue.order_by("wake_at").first():
        count = overdue.count()
        raise Problem(
            f"{count} are over a minute overdue, such as {first.job.name}. Check the beats and their logs."
        )
    suspended = Schedule.objects.filter(suspended_reason__isnull=False).count()
    return "None is overdue." + (
        f" {suspended} are suspended: see `horus schedule list`." if suspended else ""
    )
