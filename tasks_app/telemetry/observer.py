"""The worker's one hook for telemetry. With none turned on, there is no observer and no SDK is imported."""

import logging
from typing import TYPE_CHECKING

from django.conf import settings

from horus.core import extras, sentry
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Work

if TYPE_CHECKING:
    from tasks_app.telemetry.spans import Tracer

logger = logging.getLogger(__name__)


def tracing_fault() -> str | None:
    """Why no trace can be sent, although the settings ask for them."""
    if not settings.HORUS_TRACING:
        return None
    if not extras.is_installed("opentelemetry.exporter.otlp.proto.http"):
        return f"An OTLP endpoint is set, and needs the otel extra. {extras.how_to_install('otel')}"
    if settings.HORUS_TRACING_PROTOCOL != "http/protobuf":
        return (
            f"Horus sends traces as http/protobuf, and not {settings.HORUS_TRACING_PROTOCOL}. "
            "Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, with the collector's HTTP port (usually 4318)."
        )
    return None


class Observer:
    def __init__(self, tracer: "Tracer | None") -> None:
        self._tracer = tracer

    @classmethod
    def if_needed(cls) -> "Observer | None":
        if why := tracing_fault():
            # A platform may give these variables to every process, so they must not stop this one.
            logger.warning("No traces are sent. %s", why)
        elif settings.HORUS_TRACING:
            from tasks_app.telemetry.spans import Tracer

            return cls(Tracer())
        return cls(None) if sentry.is_on() else None

    def begin(self, execution: Execution) -> None:
        """Called in the run's own task, whose context it changes."""
        facts = _facts(execution.work)
        sentry.run_scope.set(sentry.RunScope(facts, execution.secrets))
        if self._tracer:
            self._tracer.begin(execution, facts)

    def end(self, result: Result) -> None:
        if self._tracer:
            self._tracer.end(result)

    def close(self) -> None:
        if self._tracer:
            self._tracer.close()


def _facts(work: Work) -> dict[str, str]:
    job = work.job
    return {
        "horus.run_id": str(work.run_id),
        "horus.task_id": str(work.task_id),
        "horus.attempt": str(work.attempt),
        "horus.kind": str(work.kind),
        "horus.trigger": str(work.trigger),
        "horus.owner": job.owner.name,
        "horus.tenant": job.owner.tenant.name,
        # The name of any other job is a title, which may be a user's or a model's words.
        **({"horus.schedule": job.name} if job.schedule_id else {}),
        **({"horus.slot": work.slot.isoformat()} if work.slot else {}),
    }
