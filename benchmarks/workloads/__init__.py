"""Every workload with its targets, most important first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from benchmarks.lab import Lab
from benchmarks.targets import Target
from benchmarks.workloads import (
    agents,
    erasure,
    handlers,
    herds,
    hooks,
    https,
    ledger,
    managing,
    meter,
    million,
    rate_limit,
    single,
)

HORUS = "horus"
FLOOR = "aiohttp"
BULLMQ = "bullmq"
PYTHON_PEERS = ("redbeat", "apscheduler", "django-celery-beat")
PEERS = (BULLMQ, *PYTHON_PEERS)
HEADLINE = "herd"
HANDLERS = "handlers"
HTTPS = "https"
BASELINE = "fresh"


@dataclass(frozen=True)
class Workload:
    title: str
    measure: Callable[[Lab], herds.Repeats]
    targets: tuple[Target, ...]
    # The figure that is divided by the baseline's, to give `times_baseline`.
    compared: str | None = None
    rivals: Mapping[str, Callable[[Lab], herds.Repeats]] = field(default_factory=dict)
    # Not repeated, because its figures are taken over one long stretch.
    once: bool = False


def _against(whose: str, limit: float, *systems: str) -> Target:
    return Target(f"p99 lateness, against {whose}", "p99_s", limit, against=systems)


_EXACTLY_ONCE = (Target("Missing, repeated or early", "faults", 0, worst=True),)
_PUNCTUAL = (Target("p99 lateness, over 300 slots", "p99_s", 0.02), *_EXACTLY_ONCE)
_AHEAD_OF_CELERY = (_against("RedBeat's", 0.7, "redbeat"), *_EXACTLY_ONCE)
_CELERY = {"redbeat": partial(herds.of_peer, "redbeat", size=handlers.HERD)}

WORKLOADS = {
    HEADLINE: Workload(
        "10,000 callbacks due at once, with a full history",
        herds.steady,
        (
            _against("BullMQ's", 0.5, BULLMQ),
            _against("bare aiohttp's", 1.6, FLOOR),
            _against("the fastest Python scheduler's", 0.25, *PYTHON_PEERS),
            Target("Last result stored, after the last delivery", "stored_s", 5, worst=True),
            *_EXACTLY_ONCE,
        ),
        rivals={name: partial(herds.of_peer, name.replace("-", "_")) for name in (FLOOR, *PEERS)},
    ),
    HANDLERS: Workload(
        "5,000 Python handlers due at once, each making one POST",
        handlers.herd,
        _AHEAD_OF_CELERY,
        rivals=_CELERY,
    ),
    "handlers-project": Workload(
        "Those handlers, in a project's own interpreter",
        handlers.in_a_project,
        _AHEAD_OF_CELERY,
        rivals=_CELERY,
    ),
    "handlers-wide": Workload(
        "Those handlers, with HORUS_TASK_CONCURRENCY=32, which is not the default",
        partial(handlers.herd, HORUS_TASK_CONCURRENCY="32"),
        _AHEAD_OF_CELERY,
        rivals=_CELERY,
    ),
    "single-handler": Workload(
        "One handler, on a worker that has been idle since it started",
        handlers.single,
        (Target("Lateness", "last_s", 0.2), *_EXACTLY_ONCE),
    ),
    HTTPS: Workload(
        "10,000 callbacks due at once, over HTTPS to 100 receivers",
        https.herd,
        (_against("bare aiohttp's", 1.6, FLOOR), *_EXACTLY_ONCE),
        rivals={FLOOR: https.bare},
    ),
    BASELINE: Workload("10,000 due at once, with no history: the baseline", herds.fresh, _EXACTLY_ONCE),
    "one-worker": Workload("The baseline, on one worker", herds.on_one_worker, _EXACTLY_ONCE),
    "hanging": Workload(
        "A herd in which 5% of receivers hang",
        herds.hanging,
        (Target("The others' p99, against the baseline's", "times_baseline", 1.5), *_EXACTLY_ONCE),
        compared="p99_s",
    ),
    "tenants": Workload(
        "One tenant's 10,000 due, and another's single one",
        herds.tenants,
        (Target("The single one's lateness", "single_s", 1, worst=True), *_EXACTLY_ONCE),
    ),
    "single": Workload("One schedule, idle system", single.scaled_out, _PUNCTUAL, once=True),
    "single-embedded": Workload(
        "One schedule, idle system, embedded", single.in_one_process, _PUNCTUAL, once=True
    ),
    "backlog": Workload(
        "An entry that is 200 slots behind",
        single.backlog,
        (
            Target("Time for each slot", "each_s", 0.05),
            Target("Missing or out of order", "disordered", 0, worst=True),
        ),
    ),
    "hooks": Workload(
        "Signed webhooks, to 20 schedules",
        hooks.received,
        (
            Target("Time to accept each of 2,000, from 16 senders", "each_s", 0.005),
            Target("From a lone hook to its callback, median", "lone_s", 0.1),
            Target("Runs for 100 hooks inside batch_secs", "batch_runs", 1, worst=True),
            Target("An API request beside a flood of forged hooks, against without", "times_quiet", 1.25),
            Target("Forged hooks accepted", "forged", 0, worst=True),
            Target("Refused, missing or repeated", "faults", 0, worst=True),
        ),
    ),
    "embedded": Workload(
        "Embedded, 1,000 callbacks due at once",
        herds.in_one_process,
        (Target("Last delivery", "last_s", 3), *_EXACTLY_ONCE),
    ),
    "register": Workload(
        "Registering 10,000 entries in lists of 1,000",
        managing.register,
        (Target("Time", "took_s", 10), Target("Not stored", "missing", 0, worst=True)),
    ),
    "apply": Workload(
        "Applying a file of 10,000 schedules",
        managing.apply,
        (Target("Time", "took_s", 20), Target("Not stored", "missing", 0, worst=True)),
    ),
    "console": Workload(
        "Both pages, with 100,000 schedules, 300,000 runs and 1,000,000 model calls",
        managing.console,
        (Target("Slowest page", "slowest_page_s", 0.5),),
    ),
    "list": Workload(
        "`horus schedule list`: the newest 100 of 10,000",
        managing.command_line,
        (Target("Time", "took_s", 1),),
    ),
    "agents": Workload(
        "1,000 agent runs due at once, a model that takes 2 s",
        agents.together,
        (
            Target("All done", "done_s", 15),
            Target("Database connections of beat and worker", "connections", 20, worst=True),
            Target("Failed", "failed", 0, worst=True),
        ),
    ),
    "rate-limit": Workload(
        "300 agent runs due at once, a provider that allows 20 calls in 10 s",
        rate_limit.herd,
        (
            Target("Failed", "failed", 0, worst=True),
            Target("All done, against the least that the limit allows", "times_least", 1.25),
            Target("Refused calls, against accepted ones", "times_accepted", 0.99, worst=True),
            Target("Latest callback meanwhile", "callbacks_late_s", 1),
            Target("Latest answer of an agent on another provider meanwhile", "other_agents_late_s", 2),
        ),
    ),
    "meter": Workload(
        "A metered handler's calls, against the same calls made directly",
        meter.overhead,
        (
            Target("Added to a call", "added_s", 0.01),
            Target("The same, under a budget", "budgeted_added_s", 0.01),
            Target("Added to the wait for a stream's later chunks", "chunk_added_s", 0.01),
        ),
    ),
    "budget-check": Workload(
        "A call under seven budgets, with 1,000 usage rows this month and with 1,000,000",
        ledger.budget_check,
        (
            Target("Checking and reserving, long ledger against short", "times_short_check", 1.25),
            Target("Recording, long ledger against short", "times_short_record", 1.25),
        ),
    ),
    "erasure": Workload(
        "Erasing a tenant with 100,000 schedules, while another's ten fire every second",
        erasure.beside_another_tenant,
        (
            Target("The other's p99 lateness meanwhile", "p99_s", 0.25),
            Target("The same, before the erasure", "without_p99_s", 0.25),
            Target("Time until it has finished", "took_s", 300),
            Target("Jobs left", "left", 0, worst=True),
            *_EXACTLY_ONCE,
        ),
    ),
    "million": Workload(
        "10,000 due among 1,000,000 schedules and 1,000,000 old runs",
        million.crowded,
        (
            Target("p99 lateness, against the baseline's", "times_baseline", 1.3),
            Target("Idle beat's share of a core", "idle_beat_pct", 1),
            Target("Idle beat's memory", "idle_beat_mb", 120, worst=True),
            Target("Slowest first page of an API list", "slowest_page_s", 0.05),
            *_EXACTLY_ONCE,
        ),
        compared="p99_s",
    ),
    "large": Workload(
        "100,000 callbacks due at once",
        herds.large,
        (
            Target("Last delivery, against the baseline's", "times_baseline", 12),
            Target("Largest process", "largest_process_mb", 400, worst=True),
            *_EXACTLY_ONCE,
        ),
        compared="last_s",
    ),
}
