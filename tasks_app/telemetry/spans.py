"""Sends each run as an OpenTelemetry trace: one span for the run, and one for each step and request in it."""

import os
import threading
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import datetime
from hashlib import sha256
from importlib.metadata import version
from typing import Any

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace import Tracer as SpanFactory
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from horus.core.outbound import client
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import Kind, RunStatus, Step
from tasks_app.telemetry import conventions

# The SDK's 2,048 would drop most of a herd.
QUEUED_SPANS = 65_536
FLUSH_SECONDS = 5

_current: ContextVar["_RunTrace"] = ContextVar("run_trace")
_PROPAGATOR = TraceContextTextMapPropagator()


class Tracer:
    def __init__(self) -> None:
        resource = Resource.create({SERVICE_NAME: "horus"}).merge(OTELResourceDetector().detect())
        # Not the global provider, through which libraries would add spans with tools' arguments.
        self._provider = TracerProvider(resource=resource, id_generator=_Ids(), shutdown_on_exit=False)
        room = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else QUEUED_SPANS
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=room))
        self._spans = self._provider.get_tracer("horus", version("horus-scheduler"))

    def begin(self, execution: Execution, facts: Mapping[str, str]) -> None:
        _current.set(trace := _RunTrace(self._spans, execution))
        trace.begin(facts)
        execution.on_step = trace.add_step
        client.around_requests.set(trace.add_request)

    def end(self, result: Result) -> None:
        _current.get().end(result)

    def close(self) -> None:
        # The SDK would wait half a minute for a collector that is down.
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(FLUSH_SECONDS)


class _Ids(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        """A run that resumes elsewhere stays in its trace. Hashed, since samplers need random bits."""
        return int.from_bytes(sha256(_current.get().work.run_id.bytes).digest()[:16])


class _RunTrace:
    """Its times are the database's, like those of the run's own steps."""

    def __init__(self, spans: SpanFactory, execution: Execution) -> None:
        self.work = execution.work
        self._spans = spans
        self._execution = execution
        self._has_children = False

    def begin(self, facts: Mapping[str, str]) -> None:
        name, attributes = conventions.of_run(self.work)
        self._run = self._spans.start_span(
            name, Context(), attributes={**facts, **attributes}, start_time=self._now()
        )

    def end(self, result: Result) -> None:
        # A run that was only put off has done nothing to show.
        if result.status == RunStatus.QUEUED and not self._has_children:
            return
        self._run.set_attribute("horus.status", str(result.status))
        if result.status in (RunStatus.FAILED, RunStatus.INTERRUPTED) and not result.handed_back:
            _fail(self._run, str(result.status), conventions.content(result.error))
        self._run.end(self._now())

    def add_step(self, step: Step, details: Mapping[str, Any]) -> None:
        if described := conventions.of_step(step, details, self.work):
            span = self._child(*described, _nanoseconds(step.started_at))
            if step.error:
                _fail(span, "failed", conventions.content(step.error))
            span.end(self._now())

    async def add_request(self, request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        attributes = conventions.of_request(request, self.work)
        span = self._child(request.method, SpanKind.CLIENT, attributes, self._now())
        # The pages that an agent reads are strangers', and a schedule's own header outranks this one.
        if self.work.kind != Kind.AGENT and "traceparent" not in request.headers:
            _PROPAGATOR.inject(request.headers, set_span_in_context(span))
        try:
            response = await send(request)
        except BaseException as error:
            _fail(span, type(error).__name__)
            raise
        else:
            span.set_attribute("http.response.status_code", response.status)
            if response.status >= 400:
                _fail(span, str(response.status))
            return response
        finally:
            span.end(self._now())

    def _child(self, name: str, kind: SpanKind, attributes: Mapping[str, Any], since: int) -> Span:
        self._has_children = True
        return self._spans.start_span(
            name, set_span_in_context(self._run), kind, attributes, start_time=since
        )

    def _now(self) -> int:
        return _nanoseconds(self._execution.now())


def _fail(span: Span, type: str, description: str | None = None) -> None:
    span.set_attribute("error.type", type)
    span.set_status(StatusCode.ERROR, description)


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
