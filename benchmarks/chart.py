"""The herds as an SVG: a bar for each system's median, and a dot for each repeat."""

import statistics
from collections.abc import Callable

from benchmarks.report import shown
from benchmarks.results import Result, Results
from benchmarks.workloads import HANDLERS, HEADLINE, HORUS, HTTPS, handlers, herds

WIDTH, LEFT, LONGEST_BAR, TOP, HEADING, ROW = 800, 160, 380, 28, 44, 36
GROUPS = {
    HEADLINE: (herds.HERD, "callbacks"),
    HTTPS: (herds.HERD, "callbacks over HTTPS"),
    HANDLERS: (handlers.HERD, "Python handlers"),
}
NAMES = {
    "horus": "Horus",
    "aiohttp": "aiohttp alone",
    "bullmq": "BullMQ",
    "redbeat": "Celery with RedBeat",
    "apscheduler": "APScheduler",
}


def svg(results: Results, scaled: Callable[[int], int]) -> str:
    shapes = ['<text x="16" y="22" fill="#555">p99 lateness. Bars are medians, dots are repeats.</text>']
    y = TOP
    for workload, (size, what) in GROUPS.items():
        measured = {
            name: each for name, each in results.by_workload.get(workload, {}).items() if each.repeats
        }
        if not measured:
            continue
        title = f"{scaled(size):,} {what} due at once"
        shapes.append(f'<text x="16" y="{y + 28}" font-size="16" font-weight="bold">{title}</text>')
        y += HEADING
        # Each group has a scale of its own, since only its own bars are compared.
        per_second = LONGEST_BAR / max(max(result.values("p99_s")) for result in measured.values())
        for name in sorted(measured, key=lambda name: statistics.median(measured[name].values("p99_s"))):
            shapes += _bar(name, measured[name], y, per_second)
            y += ROW
    height = y + 8
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" role="img">',
            "<title>The p99 lateness of each system</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _bar(system: str, result: Result, y: int, per_second: float) -> list[str]:
    values = result.values("p99_s")
    median = statistics.median(values)
    label = shown("p99_s", median)
    if result.is_lower_bound:
        label = f"over {label} ({result.median('delivered'):,.0f} sent by then)"
    colour = "#2f7de1" if system == HORUS else "#b4bcc6"
    return [
        f'<text x="{LEFT - 10}" y="{y + 17}" text-anchor="end">{NAMES.get(system, system)}</text>',
        f'<rect x="{LEFT}" y="{y}" width="{median * per_second:.1f}" height="24" fill="{colour}"/>',
        *(f'<circle cx="{LEFT + value * per_second:.1f}" cy="{y + 12}" r="2.5"/>' for value in values),
        f'<text x="{LEFT + max(values) * per_second + 10:.1f}" y="{y + 17}">{label}</text>',
    ]
