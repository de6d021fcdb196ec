"""Bedrock's Converse, and ConverseStream, which is used for Claude when no limit on output is set."""

import json
import struct
import zlib

from aiohttp import web

from tests.support.servers.model_server.replies import (
    Call,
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

STOP_REASONS = {"cut": "max_tokens", "filtered": "content_filtered", "error": "malformed_model_output"}
EXCEPTIONS = {400: "Validation", 403: "AccessDenied", 429: "Throttling", 503: "ServiceUnavailable"}


def render(reply, request):
    if isinstance(reply, Error):
        return failure(reply)
    content, stop_reason = [], "end_turn"
    match reply:
        case Say(text):
            content = [{"text": text}]
        case Refuse(reason):
            content, stop_reason = [{"text": reason}], "guardrail_intervened"
        case Call(tool, arguments):
            content, stop_reason = [{"text": reply.text}] if reply.text else [], "tool_use"
            content.append({"toolUse": {"toolUseId": new_id("tooluse"), "name": tool, "input": arguments}})
    usage = {
        "inputTokens": reply.input_tokens - reply.cache_read_tokens - reply.cache_write_tokens,
        "cacheReadInputTokens": reply.cache_read_tokens,
        "cacheWriteInputTokens": reply.cache_write_tokens,
        "outputTokens": reply.output_tokens + reply.reasoning_tokens,
        "totalTokens": reply.input_tokens + reply.output_tokens + reply.reasoning_tokens,
        **reply.odd_usage,
    }
    ending = {"stopReason": STOP_REASONS.get(reply.stopped, stop_reason)}
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if request.url.name == "converse-stream":
        frames = b"".join(frame(*event) for event in events_of(content, ending, metadata))
        return web.Response(body=frames, content_type="application/vnd.amazon.eventstream")
    return web.json_response(
        {"output": {"message": {"role": "assistant", "content": content}}} | ending | metadata
    )


def failure(reply):
    headers = {}
    match reply:
        case RateLimit():
            status, message = 429, "Too many requests, please wait before trying again."
        case OutOfCredit():
            status, message = 429, "Too many tokens per day, please wait before trying again."
        case Overloaded():
            status, message = 503, "Too many connections, please wait before trying again."
        case Overflow():
            status, message = 400, "Input is too long for requested model."
        case Fail(status, headers, message):
            pass
    kind = {"x-amzn-ErrorType": EXCEPTIONS.get(status, "InternalServer") + "Exception"}
    return web.json_response({"message": message}, status=status, headers={**headers, **kind})


def events_of(content, ending, metadata):
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(content):
        place, delta = {"contentBlockIndex": index}, block
        if call := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": call["toolUseId"], "name": call["name"]}}
            yield "contentBlockStart", place | {"start": start}
            delta = {"toolUse": {"input": json.dumps(call["input"])}}
        yield "contentBlockDelta", place | {"delta": delta}
        yield "contentBlockStop", place
    yield "messageStop", ending
    yield "metadata", metadata


def frame(kind, event):
    """One message of AWS's binary event stream: two lengths, headers and a payload, with two checksums."""
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in ((b":message-type", b"event"), (b":event-type", kind.encode()))
    )
    payload = json.dumps(event).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))
