"""Chat completions and Responses, as OpenAI, Azure and OpenRouter send them."""

import json
import time

from aiohttp import web

from tests.support.servers.model_server.replies import (
    Call,
    Empty,
    Error,
    Fail,
    OutOfCredit,
    Overflow,
    Overloaded,
    RateLimit,
    Refuse,
    Say,
    new_id,
)
from tests.support.servers.model_server.streams import Stream, words

FINISH_REASONS = {"cut": "length", "filtered": "content_filter", "error": "error", "unsaid": ""}


def render(reply, request):
    if isinstance(reply, Error):
        return failure(reply, request)
    if request.format == "embeddings":
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), reply.input_tokens)
        vector = {"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}
        return web.json_response({"object": "list", "model": request.model, "data": [vector], "usage": usage})
    if request.format == "responses":
        body, events_of = response_object(reply, request.model), response_events
    else:
        upstream = {"provider": "Upstream"} if is_openrouter(request) else {}
        body, events_of = chat_completion(reply, request.model) | upstream, chat_chunks
    if request.body.get("stream"):
        return Stream(events_of(body, request), reply, request)
    return web.json_response(body)


def chat_chunks(completion, request):
    wants_usage = request.body.get("stream_options", {}).get("include_usage")
    (choice,) = completion["choices"]
    head = {key: completion[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant"}, *({"content": word} for word in words(choice["message"]["content"]))]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        pieces = words(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    for delta in [*deltas, {}]:
        part = {"index": 0, "delta": delta, "finish_reason": None if delta else choice["finish_reason"]}
        yield head | {"choices": [part]} | ({"usage": None} if wants_usage else {})
    if wants_usage:
        yield head | {"choices": [], "usage": completion["usage"]}
    yield "[DONE]"


def response_events(response, request):
    def events():
        yield "created", {"response": response | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(response["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            blank = {"content": []} if item["type"] == "message" else {"arguments": ""}
            yield "output_item.added", place | {"item": item | blank}
            if item["type"] == "message":
                (part,), place = item["content"], place | {"content_index": 0, "logprobs": []}
                yield "content_part.added", place | {"part": part | {"text": ""}}
                yield from (("output_text.delta", place | {"delta": word}) for word in words(part["text"]))
                yield "output_text.done", place | {"text": part["text"]}
            else:
                yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
            yield "output_item.done", place | {"item": item}
        yield response["status"], {"response": response}

    for number, (name, fields) in enumerate(events()):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def is_openrouter(request):
    return request.url.path.startswith("/api/v1/")


def failure(reply, request):
    headers = {}
    match reply:
        case RateLimit(seconds):
            status, code, message = (
                429,
                "rate_limit_exceeded",
                "Rate limit reached on requests per min (RPM).",
            )
            headers = {"Retry-After": str(seconds)}
        case Overloaded():
            status, code, message = 503, "server_is_overloaded", "The engine is currently overloaded."
        case OutOfCredit() if is_openrouter(request):
            status, code, message = 402, None, "Insufficient credits."
        case OutOfCredit():
            status, code, message = 429, "insufficient_quota", "You exceeded your current quota."
        case Overflow(window):
            status, code = 400, "context_length_exceeded"
            message = (
                f"This model's maximum context length is {window} tokens. You sent {request.tokens} tokens."
            )
        case Fail(status, headers, message):
            code = None
    error = {
        "message": message,
        "type": "server_error" if status >= 500 else "invalid_request_error",
        "code": code,
    }
    body = {"error": error}
    if reply.inside_200 and request.format == "responses":
        error = {"message": message, "code": code or ("server_error" if status >= 500 else "invalid_prompt")}
        body = response_object(Empty(stopped="error"), request.model) | {"error": error, "usage": None}
    elif reply.inside_200 or is_openrouter(request):
        body = {"error": {"message": message, "code": 402 if isinstance(reply, OutOfCredit) else status}}
    return web.json_response(body, status=200 if reply.inside_200 else status, headers=headers)


def usage_of(answer, sent, received):
    cache = {"cached_tokens": answer.cache_read_tokens, "cache_write_tokens": answer.cache_write_tokens}
    return {
        f"{sent}_tokens": answer.input_tokens,
        f"{sent}_tokens_details": cache,
        f"{received}_tokens": answer.output_tokens,
        f"{received}_tokens_details": {"reasoning_tokens": answer.reasoning_tokens},
        "total_tokens": answer.input_tokens + answer.output_tokens + answer.reasoning_tokens,
        **answer.odd_usage,
    }


def chat_completion(answer, model):
    message = {"role": "assistant", "content": None}
    match answer:
        case Say(text):
            message["content"] = text
        case Refuse(reason):
            message["refusal"] = reason
        case Call(tool, arguments, also):
            functions = [
                {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
                for name, given in [(tool, arguments), *also]
            ]
            message["content"] = answer.text or None
            message["tool_calls"] = [
                {"id": new_id("call"), "type": "function", "function": f} for f in functions
            ]
    finish_reason = "tool_calls" if isinstance(answer, Call) else "stop"
    finish_reason = FINISH_REASONS.get(answer.stopped, finish_reason)
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": usage_of(answer, "prompt", "completion"),
        "service_tier": answer.service_tier or None,
    }


def response_object(answer, model):
    message = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed"}
    output = []
    match answer:
        case Say(text):
            output = [message | {"content": [{"type": "output_text", "text": text, "annotations": []}]}]
        case Refuse(reason):
            output = [message | {"content": [{"type": "refusal", "refusal": reason}]}]
        case Call(tool, arguments):
            call = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
            output = [call | {"name": tool, "arguments": json.dumps(arguments), "status": "completed"}]
            if answer.text:
                output = response_object(Say(answer.text), model)["output"] + output
    has_failed = answer.stopped == "error"
    reason = {"cut": "max_output_tokens", "filtered": "content_filter"}.get(answer.stopped)
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "failed" if has_failed else "incomplete" if reason else "completed",
        "error": {"code": "server_error", "message": "The model failed to answer."} if has_failed else None,
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": usage_of(answer, "input", "output"),
        "service_tier": answer.service_tier or None,
    }
