"""Measure Horus beside its peers, on a throwaway PostgreSQL, Redis and receiver."""

import argparse
import math
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import closing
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


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<17}{workload.title}" for name, workload in WORKLOADS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"workloads:\n{listing}\n\nEach also runs the baseline or rival that it is compared with.",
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
    if not bullmq.is_installed() and any(system == BULLMQ for _, system, _ in plan(arguments)):
        print("BullMQ is left out: it needs Node.js and npm, with which `make bench` installs it.")
        arguments.systems = [system for system in arguments.systems if system != BULLMQ]
    if not plan(arguments):
        parser.error("None of those systems takes part in those workloads.")
    return arguments


def plan(arguments: argparse.Namespace) -> list[tuple[str, str, Callable[[Lab], Repeats]]]:
    names = set(arguments.only)
    if any(WORKLOADS[name].compared for name in names):
        names.add(BASELINE)
    rivals = [target.against for name in names for target in WORKLOADS[name].targets if target.against]
    needed = {(each.workload, system) for each in rivals for system in each.systems}
    return [
        (name, system, repeats)
        for name, workload in WORKLOADS.items()
        for system, repeats in {HORUS: workload.measure, **workload.rivals}.items()
        if (name in names or (name, system) in needed) and system in arguments.systems
    ]


def measure(lab: Lab, name: str, system: str, repeats: Repeats, baseline: Result | None) -> Result:
    result, began, compared = Result(), time.monotonic(), WORKLOADS[name].compared
    times = 1 if WORKLOADS[name].once else lab.options.repeats
    print(f"\n{name}, {system}", flush=True)
    try:
        with closing(repeats):
            for number in range(1, times + 1):
                lab.label = f"{name}-{system}-{number}"
                figures = next(repeats)
                if compared and baseline and (usual := baseline.median(compared)):
                    figures = {"times_baseline": figures[compared] / usual} | figures
                result.repeats.append(figures)
                print(f"  {number}: {report.in_a_line(figures)}", flush=True)
    except Exception as error:
        # The other workloads are still worth having.
        traceback.print_exc()
        result.error = f"{type(error).__name__}: {error}".splitlines()[0]
    result.wall_seconds = round(time.monotonic() - began)
    print(f"  took {result.wall_seconds} s", flush=True)
    return result


def main() -> int:
    arguments = parse_arguments()
    profile = arguments.profile and arguments.profile.absolute()
    options = Options(arguments.repeats, arguments.scale, arguments.cap, profile)
    folder = (profile or arguments.output) / ("" if options.scale == 1 else f"scale-{options.scale:g}")
    folder.mkdir(parents=True, exist_ok=True)
    results, failed = Results(folder / "results.json"), False
    with open_lab(options) as lab:
        for name, system, repeats in plan(arguments):
            result = measure(lab, name, system, repeats(lab), results.get(BASELINE))
            failed |= result.error is not None
            results.put(name, system, result)
            (folder / "results.md").write_text(report.markdown(results, options.scale), encoding="utf-8")
            (folder / "lateness.svg").write_text(chart.svg(results, lab.scaled), encoding="utf-8")
    print(f"\n{report.targets_table(results)}\n\n{report.systems_tables(results)}\n\nWritten to {folder}")
    return int(failed)


if __name__ == "__main__":
    # Leave through the `with` blocks, which end the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
