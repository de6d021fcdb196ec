"""Turns arrival times into figures."""

import math
from collections.abc import Mapping, Sequence

# When each schedule's callback arrived, as often as it did.
Arrivals = dict[str, list[float]]
# A name's ending gives its unit: _s, _mb, _pct, or none for a count or a ratio.
Figures = dict[str, float]


def summarise(slots: Mapping[int, Arrivals], names: Sequence[str], cut_off: float) -> Figures:
    """Each name is owed at each slot. One that is missing counts as late until `cut_off`, a lower bound."""
    late, missing, repeated, early = [], 0, 0, 0
    for slot, arrivals in slots.items():
        for name in names:
            times = arrivals.get(name, [])
            first = min(times, default=math.inf)
            late.append(min(first, cut_off) - slot)
            missing += first > cut_off
            repeated += len(times[1:])
            early += first < slot
    late.sort()
    return {
        "p50_s": _percentile(late, 50),
        "p99_s": _percentile(late, 99),
        "last_s": late[-1],
        "delivered": len(late) - missing,
        "missing": missing,
        "repeated": repeated,
        "early": early,
    }


def _percentile(ordered: Sequence[float], percent: int) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]
