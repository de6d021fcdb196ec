"""`/metrics` for Prometheus. Any web process answers for the whole deployment."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import accumulate, product
from typing import Any

from django.db.models import Count, Min
from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from rest_framework.permissions import IsAdminUser
from rest_framework.request import Request
from rest_framework.views import APIView

from horus.core import clock, counters
from horus.core.counters import Series
from schedules.beat import claiming
from tasks_app.leases import heartbeats
from tasks_app.metrics import LATENESS_BOUNDS
from tasks_app.models import Kind, Role, Run, RunStatus, SkipReason, Stage

_ENDINGS = [status for status in RunStatus.values if status not in (RunStatus.QUEUED, RunStatus.RUNNING)]

# Series that are known in advance start at zero, or `increase()` would miss their first event.
_COUNTERS: Mapping[str, tuple[str, str, list[str], list[tuple[str, ...]]]] = {
    "runs": (
        "horus_runs",
        "Runs that ended or paused.",
        ["kind", "status"],
        list(product(Kind.values, _ENDINGS)),
    ),
    "skipped": (
        "horus_skipped_slots",
        "Slots that were dropped.",
        ["reason"],
        list(product(SkipReason.values)),
    ),
    "tokens": ("horus_tokens", "Tokens of model calls.", ["agent", "type"], []),
    "cost": ("horus_cost_usd", "Cost of the model calls whose price is known.", ["agent"], []),
    "unpriced": ("horus_unpriced_calls", "Model calls whose price is not known.", ["agent"], []),
}


class Metrics(APIView):
    permission_classes = (IsAdminUser,)
    schema = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # Prometheus accepts only text, while refusals stay JSON.
        return super().perform_content_negotiation(request, force=True)

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(_Deployment()), CONTENT_TYPE_LATEST)


class _Deployment(Collector):
    def collect(self) -> Iterator[Metric]:
        counted, now = counters.read(), clock.now()
        # Zeros during an outage of Redis would look like a restart, and the old totals like news.
        if counted is not None:
            yield from _counters(counted)
            yield _lateness(counted)
        yield from _queues(now)
        yield _gauge(
            "horus_processes",
            "Beats and workers with a fresh heartbeat.",
            "role",
            {role.value: heartbeats.alive(role, now).count() for role in Role},
        )
        overdue = _age(min(claiming.wake_times().values(), default=None), now)
        yield GaugeMetricFamily(
            "horus_overdue_seconds", "How long the oldest due slot has waited for beat.", overdue
        )


def _counters(counted: Mapping[Series, float]) -> Iterator[Metric]:
    for key, (name, meaning, labels, known) in _COUNTERS.items():
        family = CounterMetricFamily(name, meaning, labels=labels)
        found = {series[1:]: amount for series, amount in counted.items() if series[0] == key}
        for values, amount in sorted((dict.fromkeys(known, 0.0) | found).items()):
            family.add_metric(values, amount)
        yield family


def _lateness(counted: Mapping[Series, float]) -> Metric:
    family = HistogramMetricFamily(
        "horus_lateness_seconds", "From due to started, of ended runs.", labels=["kind"]
    )
    for kind in Kind.values:
        totals = accumulate(
            counted.get(("lateness", kind, str(index)), 0) for index in range(len(LATENESS_BOUNDS))
        )
        buckets = list(zip(map(floatToGoString, LATENESS_BOUNDS), totals, strict=True))
        family.add_metric([kind], buckets, counted.get(("lateness_sum", kind), 0))
    return family


def _queues(now: datetime) -> Iterator[Metric]:
    queued, age = dict.fromkeys(Kind.values, 0.0), dict.fromkeys(Kind.values, 0.0)
    for stage in (Stage.READY, Stage.SENT, Stage.CAPPED):
        for kind, count, oldest in (
            Run.objects.filter(stage=stage).values_list("kind").annotate(Count("pk"), Min("due_at"))
        ):
            queued[kind] += count
            age[kind] = max(age[kind], _age(oldest, now))
    yield _gauge("horus_queued_runs", "Due runs that wait for a worker or under a cap.", "kind", queued)
    yield _gauge("horus_queue_age_seconds", "How long the oldest of them has been due.", "kind", age)
    unfinished = {
        status.value: Run.objects.filter(status=status).count()
        for status in (RunStatus.RUNNING, RunStatus.PAUSED)
    }
    yield _gauge("horus_open_runs", "Runs that are working, or waiting for an answer.", "status", unfinished)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _age(moment: datetime | None, now: datetime) -> float:
    return max((now - moment).total_seconds(), 0) if moment else 0
