"""Spans' names and attributes, by OpenTelemetry's conventions for GenAI and HTTP."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from aiohttp import ClientRequest
from django.conf import settings
from opentelemetry.trace import SpanKind

from horus.core.outbound.rules import mask
from horus.core.text import as_text
from tasks_app.lifecycle.work import Work
from tasks_app.models import Kind, Origin, Step, StepType
from tasks_app.spending.endpoints import endpoints_of

Attributes = dict[str, Any]

# Where the conventions' name for a provider is not Horus's.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure-responses": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock-mantle": "aws.bedrock",
    "google": "gcp.gemini",
    "google-cloud": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "openai-chat": "openai",
    "openai-responses": "openai",
    "xai": "x_ai",
}
_TOKENS = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cache_read_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
}


def content(value: Any) -> str | None:
    """Users' and models' text leaves only on request. Errors count, since they quote it."""
    return as_text(value) if settings.HORUS_TRACING_CONTENT and value is not None else None


def of_run(work: Work) -> tuple[str, Attributes]:
    job = work.job
    if work.kind == Kind.AGENT and job.agent:
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": job.agent.name}
        return f"invoke_agent {job.agent.name}", attributes
    what = "delivery" if job.origin == Origin.DELIVERY and work.kind == Kind.HTTP else Kind(work.kind).label
    return f"run {what.lower()}", {}


def of_step(step: Step, details: Mapping[str, Any], work: Work) -> tuple[str, SpanKind, Attributes] | None:
    match step.type:
        case StepType.MODEL:
            attributes = _model_call(step, details, work)
            name = f"{attributes['gen_ai.operation.name']} {attributes['gen_ai.request.model']}"
            return name, SpanKind.CLIENT, _given(attributes)
        case StepType.TOOL:
            attributes = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": step.name,
                "gen_ai.tool.call.arguments": content(step.input),
                "gen_ai.tool.call.result": content(step.output),
            }
            return f"execute_tool {step.name}", SpanKind.INTERNAL, _given(attributes)
        case StepType.HANDLER:
            return f"handler {step.name}", SpanKind.INTERNAL, {"horus.handler": step.name}
    return None


def of_request(request: ClientRequest, work: Work) -> Attributes:
    # Other URLs are a model's words, or have a secret for their path, as a chat's webhook does.
    url = mask(work.job.handler_url) if work.job.handler_url else None
    server = {"server.address": request.url.host, "server.port": request.url.port}
    return _given({"http.request.method": request.method, "url.full": url, **server})


def _model_call(step: Step, details: Mapping[str, Any], work: Work) -> Attributes:
    assert work.job.agent
    endpoints = endpoints_of(work.job.agent)
    # A metered handler may name another model of its agent's provider.
    other = replace(endpoints[0], model=step.name)
    endpoint = next((each for each in endpoints if each.model == step.name), other)
    provider = endpoint.provider or "openai"
    # A reply that was replayed from the record has been counted before.
    usage = {} if details.get("replayed") else details.get("usage", {})
    return {
        "gen_ai.operation.name": details.get("operation", "chat"),
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": endpoint.name,
        **{name: usage.get(ours) for ours, name in _TOKENS.items()},
        "gen_ai.input.messages": _message("user", step.input),
        "gen_ai.output.messages": _message(
            "assistant", step.output.get("text") if isinstance(step.output, dict) else step.output
        ),
    }


def _message(role: str, text: Any) -> str | None:
    shown = content(text)
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": shown}]}]) if shown else None


def _given(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}
