from datetime import UTC, datetime, timedelta

import pytest

from horus_server.console import timeline
from tasks_app.models import Run

NOON = datetime(2026, 6, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("fields", "totals"),
    [
        ({"status": "running"}, ["Waited 1.0 s", "Worked 30 s"]),
        ({"status": "queued", "waiting_for": "provider"}, ["Waited 26 s", "Worked 5.0 s"]),
        ({"status": "succeeded", "provider_wait_ms": 25_000}, ["Waited 26 s", "Worked 5.0 s"]),
        ({"status": "succeeded", "resumes": 1}, ["Waited 26 s", "Worked 5.0 s"]),
    ],
)
def test_waiting_for_a_provider_or_a_new_worker_is_not_shown_as_work(fields, totals):
    fields = {"resumes": 0, "provider_wait_ms": 0} | fields
    run = Run(due_at=NOON, started_at=NOON + timedelta(seconds=1), worked_ms=5000, **fields)

    (lane,) = timeline.lanes([run], NOON, NOON + timedelta(seconds=31))

    assert [words for _, words in lane.totals] == totals
