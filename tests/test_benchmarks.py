import json
import subprocess
import sys
from xml.etree import ElementTree

from benchmarks import report
from benchmarks.lateness import summarise
from benchmarks.results import Result, Results
from benchmarks.workloads import HEADLINE, HORUS, PEERS, WORKLOADS
from tests.support.deployment import ROOT


def test_missing_repeated_and_early_deliveries_are_counted():
    arrivals = {"punctual": [101], "twice": [102, 103], "early": [99.5], "after-the-cut-off": [111]}

    figures = summarise({100: arrivals}, [*arrivals, "never"], cut_off=110)

    counts = {"delivered": 3, "missing": 2, "repeated": 1, "early": 1}
    assert figures == {"p50_s": 2, "p99_s": 10, "last_s": 10, **counts}


def test_horus_is_judged_against_the_fastest_peer_of_any_earlier_run(tmp_path):
    def verdict_after(system, p99):
        results = Results(tmp_path / "results.json")
        results.put(HEADLINE, system, Result([{"p99_s": p99}]))
        return report.verdict(results, HEADLINE, WORKLOADS[HEADLINE].targets[0])

    verdict_after(HORUS, 4)
    assert verdict_after(PEERS[0], 20) == verdict_after(PEERS[1], 35) == ("", "not measured")
    assert verdict_after(PEERS[2], 10) == ("0.40x", "**missed**")
    assert verdict_after(HORUS, 2) == ("0.20x", "met")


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
