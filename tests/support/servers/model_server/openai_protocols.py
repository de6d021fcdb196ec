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

FINISH_REASONS = {"cut": "length", "filtered": "content_filter", "error": "error", "unsaid": ""}


def render(reply, request):
    if request.body.get("stream"):
        reply = Fail(400, message="This stand-in does not stream OpenAI's protocols.")
    if isinstance(reply, Error):
        return failure(reply, request)
    if request.format == "responses":
        return web.json_response(response_object(reply, request.model))
    upstream = {"provider": "Upstream"} if is_openrouter(request) else {}
    return web.json_response(chat_completion(reply, request.model) | upstream)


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
    }
