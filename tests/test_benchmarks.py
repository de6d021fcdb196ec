import json
import subprocess
import sys
from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

from benchmarks import chart, report
from benchmarks.__main__ import measure
from benchmarks.lateness import summarise
from benchmarks.results import Result, Results
from benchmarks.workloads import HANDLERS, HEADLINE, HORUS, PYTHON_PEERS, WORKLOADS
from tests.support.deployment import ROOT


def test_missing_repeated_and_early_deliveries_are_counted():
    arrivals = {"punctual": [101], "twice": [102, 103], "early": [99.5], "after-the-cut-off": [111]}

    figures = summarise({100: arrivals}, [*arrivals, "never"], cut_off=110)

    counts = {"delivered": 3, "missing": 2, "repeated": 1, "early": 1}
    assert figures == {"p50_s": 2, "p99_s": 10, "last_s": 10, **counts}


def test_horus_is_judged_against_the_fastest_python_peer_once_all_are_measured(tmp_path):
    def verdict_after(system, p99):
        results = Results(tmp_path / "results.json")
        results.put(HEADLINE, system, Result([{"p99_s": p99}]))
        return report.verdict(results, HEADLINE, WORKLOADS[HEADLINE].targets[2])

    verdict_after(HORUS, 4)
    verdict_after("bullmq", 1)
    assert verdict_after(PYTHON_PEERS[0], 20) == verdict_after(PYTHON_PEERS[1], 35) == ("", "not measured")
    assert verdict_after(PYTHON_PEERS[2], 10) == ("0.40x", "**missed**")
    assert verdict_after(HORUS, 2) == ("0.20x", "met")


def test_systems_take_turns_and_one_that_fails_costs_the_others_nothing():
    turns, ended = [], []

    def system(name, herds, lab):
        try:
            for p99 in herds:
                turns.append(name)
                yield {"p99_s": 1 / p99}
        finally:
            ended.append(name)

    herds = {HORUS: [1, 2, 4], "aiohttp": [1, 0], "bullmq": [4, 2, 1]}
    systems = {name: partial(system, name, each) for name, each in herds.items()}
    results = measure(SimpleNamespace(options=SimpleNamespace(repeats=3)), HEADLINE, systems, None)

    assert turns == [*herds, *herds, HORUS, "bullmq"]
    assert sorted(ended) == sorted(herds)
    assert [result.values("p99_s") for result in results.values()] == [[1, 0.5, 0.25], [1], [0.25, 0.5, 1]]
    assert [name for name, result in results.items() if result.error] == ["aiohttp"]


def test_the_chart_has_a_group_of_bars_for_each_herd_with_the_fastest_first(tmp_path):
    results = Results(tmp_path / "results.json")
    for workload, rival in {HEADLINE: "bullmq", HANDLERS: "redbeat"}.items():
        results.put(workload, rival, Result([{"p99_s": 5}]))
        results.put(workload, HORUS, Result([{"p99_s": 2}]))

    texts = [text.text for text in ElementTree.fromstring(chart.svg(results, int)).findall("{*}text")]

    assert texts[1:] == [
        *("10,000 callbacks due at once", "Horus", "2.00 s", "BullMQ", "5.00 s"),
        *("5,000 Python handlers due at once", "Horus", "2.00 s", "Celery with RedBeat", "5.00 s"),
    ]


def test_a_tiny_herd_is_seeded_delivered_and_reported(postgres, redis_server, tmp_path):
    """The harness starts its own servers. The fixtures skip this test where there are none."""
    options = ["--only=herd", "--systems=horus", "--repeats=1", "--scale=0.002", f"--output={tmp_path}"]

    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=ROOT, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    folder = tmp_path / "scale-0.002"
    [figures] = json.loads((folder / "results.json").read_text())["herd"]["horus"]["repeats"]
    assert [figures[name] for name in ("delivered", "missing", "repeated", "early")] == [20, 0, 0, 0]
    assert figures["memory_worker_mb"] > 0
    assert "| Missing, repeated or early | 0 | 0 | met |" in (folder / "results.md").read_text()
    assert "Horus" in ElementTree.parse(folder / "lateness.svg").getroot().itertext()
