"""Reads what a Receiver got as an OTLP collector, or as Sentry."""

import json
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACES = "/v1/traces"
ENVELOPES = "/api/1/envelope/"


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict
    service: str
    is_error: bool
    times: tuple[int, int]


def spans(receiver):
    found = []
    for request in receiver.at(TRACES):
        for batch in ExportTraceServiceRequest.FromString(request.body).resource_spans:
            service = _values(batch.resource.attributes)["service.name"]
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                is_error = span.status.code == span.status.STATUS_CODE_ERROR
                times = span.start_time_unix_nano, span.end_time_unix_nano
                found.append(Span(span.name, *ids, _values(span.attributes), service, is_error, times))
    return found


def _values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def sentry_dsn(receiver):
    return receiver.url("/1").replace("//", "//public@")


def sentry_events(receiver):
    """An envelope is a line for itself, and two for each item."""
    envelopes = ([*map(json.loads, request.body.splitlines())] for request in receiver.at(ENVELOPES))
    return [lines[2] for lines in envelopes if lines[1]["type"] == "event"]
