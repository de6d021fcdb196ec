"""Measure Horus beside its peers, on a throwaway PostgreSQL, Redis and receiver."""

import argparse
import math
import signal
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path

from benchmarks import chart, report
from benchmarks.lab import Lab, Options, open_lab
from benchmarks.meter import PY_SPY
from benchmarks.results import Result, Results
from benchmarks.systems import bullmq
from benchmarks.workloads import BASELINE, BULLMQ, FLOOR, HORUS, PEERS, WORKLOADS
from benchmarks.workloads.herds import Repeats
from tests.support.servers.services import Postgres, Redis

SYSTEMS = (HORUS, FLOOR, *PEERS)
# Its beat is busy even while nothing is due, so it is measured alone.
APART = "django-celery-beat"

Systems = dict[str, Callable[[Lab], Repeats]]


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<17}{workload.title}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"workloads:\n{listing}\n\nEach also runs the baseline or rivals that it is compared with.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help="workloads to run")
    add("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, metavar="NAME", help=", ".join(SYSTEMS))
    add("--repeats", type=int, default=3, help="of each measurement (3)")
    add("--scale", type=float, default=1, help="multiplies every size (1); each scale has its own results")
    add("--cap", type=float, default=35, metavar="SECONDS", help="when a herd is cut off (35)")
    add(
        "--profile", type=Path, metavar="DIR", help="run py-spy during herds; the slowed results go there too"
    )
    add(
        "--output",
        type=Path,
        default=Path(__file__).parent / "results",
        metavar="DIR",
        help="for the results",
    )
    arguments = parser.parse_args()
    for option in ("repeats", "scale", "cap"):
        if not 0 < getattr(arguments, option) < math.inf:
            parser.error(f"--{option} must be a number above 0.")
    if arguments.profile and not PY_SPY.exists():
        parser.error("--profile needs py-spy, which `make bench` installs.")
    if not (Postgres.available() and Redis.available()):
        parser.error("PostgreSQL's and Redis's servers must be installed.")
    if not bullmq.is_installed() and any(BULLMQ in systems for systems in plan(arguments).values()):
        print("BullMQ is left out: it needs Node.js and npm, with which `make bench` installs it.")
        arguments.systems = [system for system in arguments.systems if system != BULLMQ]
    if not plan(arguments):
        parser.error("None of those systems takes part in those workloads.")
    return arguments


def plan(arguments: argparse.Namespace) -> dict[str, Systems]:
    names = set(arguments.only)
    if any(WORKLOADS[name].compared for name in names):
        names.add(BASELINE)
    planned: dict[str, Systems] = defaultdict(dict)
    for name, workload in WORKLOADS.items():
        for system, begin in {HORUS: workload.measure, **workload.rivals}.items():
            if name in names and system in arguments.systems:
                planned[name][system] = begin
    return planned


def measure(lab: Lab, name: str, systems: Systems, baseline: Result | None) -> dict[str, Result]:
    """One repeat of each system, round after round, so that a machine whose speed drifts favours none."""
    results, compared = {system: Result() for system in systems}, WORKLOADS[name].compared
    with ExitStack() as stack:
        repeats = {system: stack.enter_context(closing(begin(lab))) for system, begin in systems.items()}
        for number, system in product(range(1 if WORKLOADS[name].once else lab.options.repeats), systems):
            if (result := results[system]).error:
                continue
            lab.label, began = f"{name}-{system}-{number + 1}", time.monotonic()
            try:
                figures = next(repeats[system])
                if compared and baseline and (usual := baseline.median(compared)):
                    figures = {"times_baseline": figures[compared] / usual} | figures
                result.repeats.append(figures)
                print(f"  {system} {number + 1}: {report.in_a_line(figures)}", flush=True)
            except Exception as error:
                # The other systems and workloads are still worth having.
                traceback.print_exc()
                result.error = f"{type(error).__name__}: {error}".splitlines()[0]
            result.wall_seconds += round(time.monotonic() - began)
    return results


def main() -> int:
    arguments = parse_arguments()
    profile = arguments.profile and arguments.profile.absolute()
    options = Options(arguments.repeats, arguments.scale, arguments.cap, profile)
    folder = (profile or arguments.output) / ("" if options.scale == 1 else f"scale-{options.scale:g}")
    folder.mkdir(parents=True, exist_ok=True)
    results, failed = Results(folder / "results.json"), False
    with open_lab(options) as lab:
        for name, systems in plan(arguments).items():
            print(f"\n{name}", flush=True)
            # A rival's figures from another run would be no fair measure.
            results.by_workload.pop(name, None)
            apart = {APART: systems.pop(APART)} if APART in systems else {}
            for together in (systems, apart):
                for system, result in measure(lab, name, together, results.get(BASELINE)).items():
                    failed |= result.error is not None
                    results.put(name, system, result)
            (folder / "results.md").write_text(report.markdown(results, options.scale), encoding="utf-8")
            (folder / "lateness.svg").write_text(chart.svg(results, lab.scaled), encoding="utf-8")
    print(f"\n{report.summary(results, options.scale)}Written to {folder}")
    return int(failed)


if __name__ == "__main__":
    # Leave through the `with` blocks, which end the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
