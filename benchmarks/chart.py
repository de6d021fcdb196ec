"""The headline workload as an SVG: a bar for each system's median, and a dot for each repeat."""

import statistics

from benchmarks.report import shown
from benchmarks.results import Results
from benchmarks.workloads import HEADLINE, HORUS

WIDTH, LEFT, LONGEST_BAR, TOP, ROW = 760, 160, 380, 64, 36
NAMES = {"horus": "Horus", "aiohttp": "aiohttp alone", "redbeat": "RedBeat", "apscheduler": "APScheduler"}


def svg(results: Results, size: int) -> str:
    measured = {
        name: result for name, result in results.by_workload.get(HEADLINE, {}).items() if result.repeats
    }
    lateness = {name: result.values("p99_s") for name, result in measured.items()}
    per_second = LONGEST_BAR / max((max(values) for values in lateness.values()), default=1)
    title = f"{size:,} callbacks due at once"
    shapes = [
        f'<text x="16" y="26" font-size="16" font-weight="bold">{title}</text>',
        '<text x="16" y="46" fill="#555">p99 lateness. Bars are medians, dots are repeats.</text>',
    ]
    for row, name in enumerate(sorted(lateness, key=lambda name: statistics.median(lateness[name]))):
        values, y = lateness[name], TOP + row * ROW
        median = statistics.median(values)
        label = shown("p99_s", median)
        if measured[name].is_lower_bound:
            label = f"over {label} ({measured[name].median('delivered'):,.0f} sent by then)"
        colour = "#2f7de1" if name == HORUS else "#b4bcc6"
        shapes += [
            f'<text x="{LEFT - 10}" y="{y + 17}" text-anchor="end">{NAMES.get(name, name)}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{median * per_second:.1f}" height="24" fill="{colour}"/>',
            *(f'<circle cx="{LEFT + value * per_second:.1f}" cy="{y + 12}" r="2.5"/>' for value in values),
            f'<text x="{LEFT + max(values) * per_second + 10:.1f}" y="{y + 17}">{label}</text>',
        ]
    height = TOP + len(lateness) * ROW + 8
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" role="img">',
            f"<title>{title}</title>",
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
