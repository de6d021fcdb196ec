"""The results as Markdown."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

from benchmarks.lateness import Figures
from benchmarks.results import Result, Results
from benchmarks.targets import Target
from benchmarks.workloads import WORKLOADS


def shown(figure: str, value: float) -> str:
    if figure.endswith("_s"):
        return f"{value * 1000:.0f} ms" if abs(value) < 1 else f"{value:.2f} s"
    if figure.endswith("_mb"):
        return f"{value:.0f} MB"
    if figure.endswith("_pct"):
        return f"{value:.1f}%"
    return f"{value:.2f}x" if figure.startswith("times_") else f"{value:,.0f}"


def in_a_line(figures: Figures) -> str:
    """Figures that share a first word, such as each process's CPU time, are grouped under it."""
    groups: dict[str, list[str]] = {}
    for figure, value in figures.items():
        words = [word for word in figure.split("_") if word not in ("s", "mb", "pct")]
        group = words.pop(0) + ": " if words[0] in ("cpu", "memory", "page") else ""
        groups.setdefault(group, []).append(f"{' '.join(words)} {shown(figure, value)}")
    return "; ".join(group + ", ".join(parts) for group, parts in groups.items())


def verdict(results: Results, workload: str, target: Target) -> tuple[str, str]:
    """What was measured, and whether it meets the target."""
    result, values = results.get(workload), results.values(workload, target)
    if result and result.error:
        return "", "**failed to run**"
    if not values:
        return "", "not measured"
    value = max(values) if target.worst else statistics.median(values)
    return _with_range(target.shown_as, value, values), "met" if value <= target.limit else "**missed**"


def summary(results: Results, scale: float) -> str:
    scaled = (
        "" if scale == 1 else f"Sizes are {scale:g} times those named, so the verdicts prove nothing.\n\n"
    )
    return f"{scaled}## Targets\n\n{targets_table(results)}\n\n{systems_tables(results)}\n\n"


def markdown(results: Results, scale: float) -> str:
    return (
        "# Benchmarks\n\n"
        "A figure is the median of the repeats, or the worst where it says so, with their range.\n\n"
        f"{summary(results, scale)}"
        "A system that is cut off before it has delivered everything is later than its figures say.\n\n"
        "![Lateness of each system](lateness.svg)\n\n"
        f"## Every figure\n\n{_table(('Workload', 'System', 'Medians', 'Measured'), _details(results))}\n"
    )


def targets_table(results: Results) -> str:
    rows = [
        (
            "" if position else f"{workload.title} (`{name}`)",
            target.label + (", at worst" if target.worst and target.limit else ""),
            shown(target.shown_as, target.limit),
            *verdict(results, name, target),
        )
        for name, workload in WORKLOADS.items()
        if name in results.by_workload
        for position, target in enumerate(workload.targets)
    ]
    return _table(("Workload", "Figure", "At most", "Measured", "Verdict"), rows)


def systems_tables(results: Results) -> str:
    return "\n\n".join(
        f"## {workload.title}\n\n{_systems_table(results, name)}"
        for name, workload in WORKLOADS.items()
        if workload.rivals and name in results.by_workload
    )


def _systems_table(results: Results, workload: str) -> str:
    figures = ("p50_s", "p99_s", "last_s", "delivered", "repeated", "early")
    rows = [
        (system, *(_cell(result, figure) for figure in figures))
        for system, result in results.by_workload[workload].items()
        if result.repeats
    ]
    return _table(("System", "p50 late", "p99 late", "Last", "Delivered", "Repeated", "Early"), rows)


def _cell(result: Result, figure: str) -> str:
    values = result.values(figure)
    bound = "≥ " if result.is_lower_bound and figure.endswith("_s") else ""
    return bound + _with_range(figure, statistics.median(values), values)


def _with_range(figure: str, value: float, values: Sequence[float]) -> str:
    least, most = shown(figure, min(values)), shown(figure, max(values))
    return shown(figure, value) + ("" if least == most else f" ({least} to {most})")


def _details(results: Results) -> Iterator[Sequence[str]]:
    for workload, systems in results.by_workload.items():
        for system, result in systems.items():
            names = result.repeats[0] if result.repeats else {}
            medians = {figure: statistics.median(result.values(figure)) for figure in names}
            circumstances = (
                f"{len(result.repeats)} repeats, {result.measured_at}, {result.commit}, {result.machine}"
            )
            yield workload, system, result.error or in_a_line(medians), circumstances


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))
