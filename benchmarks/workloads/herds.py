"""Callbacks that fall due together. Each workload yields one repeat's figures for as long as it is asked."""

import time
from collections.abc import Generator, Sequence
from importlib import import_module

from benchmarks.lab import Lab
from benchmarks.lateness import Figures, summarise
from benchmarks.seeding import literal
from benchmarks.systems import embedded, horus
from benchmarks.systems.base import names_of

HERD = 10_000

Repeats = Generator[Figures]


def steady(lab: Lab) -> Repeats:
    """Every schedule has as many old runs as are kept, so each new run means one to prune."""
    numbers = range(lab.scaled(HERD))
    with horus.warmed(lab, numbers) as system:
        system.seeder.add_history(numbers, days=system.originals.runs_kept)
        while True:
            figures = system.herd(numbers)
            system.wait_until_pruned()
            figures["pruned_s"] = time.time() - system.slot - figures["last_s"]
            system.rest()
            yield figures


def of_peer(module: str, lab: Lab, size: int = HERD) -> Repeats:
    numbers = range(lab.scaled(size))
    # Imported late, so that Horus can be measured without the peers installed.
    with import_module(f"benchmarks.systems.{module}").started(lab) as system:
        system.warm_up(numbers)
        while True:
            yield system.turn(numbers)


def fresh(lab: Lab, size: int = HERD, workers: Sequence[str] = horus.WORKERS) -> Repeats:
    numbers = range(lab.scaled(size))
    with horus.warmed(lab, numbers, workers) as system:
        while True:
            yield system.herd(numbers)


def large(lab: Lab) -> Repeats:
    return fresh(lab, 10 * HERD)


def on_one_worker(lab: Lab) -> Repeats:
    return fresh(lab, workers=["worker"])


def hanging(lab: Lab) -> Repeats:
    """Every twentieth request gets no answer until all the others have arrived."""
    numbers = range(max(lab.scaled(HERD), 2))
    url = f"CASE WHEN n % 20 = 0 THEN {literal(lab.receiver.hanging_url)} ELSE original.handler_url END"
    with horus.warmed(lab, numbers, handler_url=url) as system:
        while True:
            lab.receiver.hold()
            figures = system.herd(numbers, awaited=[number for number in numbers if number % 20])
            yield figures | {"hanging": system.hanging_requests}


def tenants(lab: Lab) -> Repeats:
    """The other tenant's schedule is the newest, so no order by age favours it."""
    single = lab.scaled(HERD)
    numbers = range(single + 1)
    with horus.installed(lab) as system:
        system.add_schedules(numbers[:-1])
        system.add_schedules(numbers[-1:], owner_id=literal(system.originals.neighbour_id))
        system.start("beat", *horus.WORKERS)
        system.warm_up(numbers)
        while True:
            figures = system.herd(numbers)
            alone = summarise(
                {system.slot: system.arrivals}, names_of([single]), system.slot + figures["last_s"]
            )
            yield {"single_s": alone["last_s"]} | figures


def in_one_process(lab: Lab) -> Repeats:
    numbers = range(lab.scaled(1000))
    with embedded.serving(lab) as system:
        for first in numbers[::1000]:
            system.deployment.api("POST", "/entries", horus.entries(lab, numbers[first : first + 1000]))
        system.warm_up(numbers)
        while True:
            yield system.herd(numbers)
