"""Anthropic's Messages. Its SDK streams them when the answer may be long."""

import json

from aiohttp import web

from tests.support.servers.model_server.replies import (
    Answer,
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

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def render(reply, request):
    if isinstance(reply, Answer) and reply.stopped == "error":
        reply = Fail(500, inside_200=True)
    if isinstance(reply, Error):
        return failure(reply, request)
    message = message_of(reply, request.model)
    if request.body.get("stream"):
        return Stream(events_of(message), reply, request)
    return web.json_response(message)


def failure(reply, request):
    headers = {}
    match reply:
        case RateLimit(seconds):
            status, message = 429, "This request would exceed the rate limit for your organization."
            headers = {"Retry-After": str(seconds)}
        case Overloaded():
            status, message = 529, "Overloaded"
        case OutOfCredit():
            status, message = 400, "Your credit balance is too low to access the Anthropic API."
        case Overflow(window):
            status, message = 400, f"prompt is too long: {request.tokens} tokens > {window} maximum"
        case Fail(status, headers, message):
            pass
    body = {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}}
    if reply.inside_200 and request.body.get("stream"):
        return Stream([next(events_of(message_of(Empty(), request.model))), body])
    return web.json_response(body, status=200 if reply.inside_200 else status, headers=headers)


def message_of(answer, model):
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    message |= {"content": [], "stop_reason": "end_turn", "stop_details": None}
    match answer:
        case Say(text):
            message["content"] = [{"type": "text", "text": text}]
        case Refuse(reason):
            message |= {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": reason}}
        case Call(tool, arguments):
            block = {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": arguments}
            said = [{"type": "text", "text": answer.text}] if answer.text else []
            message |= {"stop_reason": "tool_use", "content": [*said, block]}
    if answer.stopped:
        message["stop_reason"] = {"cut": "max_tokens", "filtered": "refusal"}[answer.stopped]
    message["usage"] = {
        "input_tokens": answer.input_tokens - answer.cache_read_tokens - answer.cache_write_tokens,
        "output_tokens": answer.output_tokens + answer.reasoning_tokens,
        "cache_read_input_tokens": answer.cache_read_tokens,
        "cache_creation_input_tokens": answer.cache_write_tokens,
        **answer.odd_usage,
    }
    return message


def events_of(message):
    ending = {key: message[key] for key in ("stop_reason", "stop_details")}
    opening = {"content": [], "usage": message["usage"] | {"output_tokens": 0}, **dict.fromkeys(ending)}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            blank, deltas = (
                {"text": ""},
                [{"type": "text_delta", "text": word} for word in words(block["text"])],
            )
        else:
            pieces = words(json.dumps(block["input"]))
            blank, deltas = (
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": each} for each in pieces],
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
