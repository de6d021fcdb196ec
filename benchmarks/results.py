"""The measurements, kept as JSON so that a later run replaces only the workloads that it measures again."""

import json
import os
import platform
import re
import statistics
import subprocess
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.lateness import Figures
from benchmarks.targets import Target
from benchmarks.workloads import HORUS
from tests.support.deployment import ROOT


def _commit() -> str:
    described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True)
    return described.stdout.decode().strip()


def _machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{os.cpu_count()} cores, {memory:.0f} GiB, {system}, Python {platform.python_version()}"


@dataclass
class Result:
    repeats: list[Figures] = field(default_factory=list)
    error: str | None = None
    measured_at: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%d %H:%M}Z")
    commit: str = field(default_factory=_commit)
    machine: str = field(default_factory=_machine)
    wall_seconds: float = 0

    def values(self, figure: str) -> list[float]:
        return [value for repeat in self.repeats if (value := _derived(repeat).get(figure)) is not None]

    def median(self, figure: str) -> float | None:
        values = self.values(figure)
        return statistics.median(values) if values else None

    @property
    def is_lower_bound(self) -> bool:
        return any(self.values("missing"))


def _derived(repeat: Figures) -> Figures:
    figures = dict(repeat)
    if "repeated" in repeat:
        figures["faults"] = repeat["missing"] + repeat["repeated"] + repeat["early"]
    # The receiver is the harness's, and keeps what earlier workloads made it take.
    if memory := [value for name, value in repeat.items() if re.match("memory_(?!receiver)", name)]:
        figures["largest_process_mb"] = max(memory)
    return figures


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        stored = json.loads(path.read_text()) if path.exists() else {}
        self.by_workload: dict[str, dict[str, Result]] = {
            workload: {system: Result(**result) for system, result in systems.items()}
            for workload, systems in stored.items()
        }

    def get(self, workload: str, system: str = HORUS) -> Result | None:
        return self.by_workload.get(workload, {}).get(system)

    def put(self, workload: str, system: str, result: Result) -> None:
        self.by_workload.setdefault(workload, {})[system] = result
        draft = self._path.with_suffix(".tmp")
        draft.write_text(json.dumps(self.by_workload, default=asdict, indent=1))
        draft.replace(self._path)

    def values(self, workload: str, target: Target) -> list[float]:
        """Horus's figure in each repeat."""
        values = result.values(target.figure) if (result := self.get(workload)) else []
        if not target.against:
            return values
        rivals = [self.get(workload, system) for system in target.against]
        medians = [median for rival in rivals if rival and (median := rival.median(target.figure))]
        # One that was not measured might be the fastest.
        return [value / min(medians) for value in values] if len(medians) == len(rivals) else []
