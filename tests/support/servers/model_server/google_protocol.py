"""Gemini's generateContent."""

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

FINISH_REASONS = {"": "STOP", "cut": "MAX_TOKENS", "filtered": "SAFETY", "error": "MALFORMED_FUNCTION_CALL"}
STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
RPC = "type.googleapis.com/google.rpc."


def render(reply, request):
    if isinstance(reply, Error):
        return failure(reply, request)
    parts, ending = [], {"finishReason": FINISH_REASONS[reply.stopped]}
    match reply:
        case Say(text):
            parts = [{"text": text}]
        case Refuse(reason):
            ending = {"finishReason": "SAFETY", "finishMessage": reason}
        case Call(tool, arguments):
            parts = [{"text": reply.text}] if reply.text else []
            parts.append({"functionCall": {"name": tool, "args": arguments}})
    usage = {
        "promptTokenCount": reply.input_tokens,
        "cachedContentTokenCount": reply.cache_read_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "thoughtsTokenCount": reply.reasoning_tokens,
        "totalTokenCount": reply.input_tokens + reply.output_tokens + reply.reasoning_tokens,
        **reply.odd_usage,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
    return web.json_response(
        {
            "candidates": [candidate],
            "usageMetadata": usage,
            "modelVersion": request.model,
            "responseId": new_id("r"),
        }
    )


def failure(reply, request):
    headers, details = {}, []
    match reply:
        # Only the quota's name tells a minute's limit from a day's. The delay is in the body.
        case RateLimit(seconds):
            status, message = 429, "You exceeded your current quota."
            details = quota_details("GenerateRequestsPerMinutePerProjectPerModel", seconds)
        case OutOfCredit():
            status, message = 429, "You exceeded your current quota."
            details = quota_details("GenerateRequestsPerDayPerProjectPerModel", 30)
        case Overloaded():
            status, message = 503, "The model is overloaded. Please try again later."
        case Overflow(window):
            status = 400
            count = f"The input token count ({request.tokens})"
            message = f"{count} exceeds the maximum number of tokens allowed ({window})."
        case Fail(status, headers, message):
            pass
    error = {
        "code": status,
        "message": message,
        "status": STATUSES.get(status, "INTERNAL"),
        "details": details,
    }
    return web.json_response({"error": error}, status=status, headers=headers)


def quota_details(quota, seconds):
    return [
        {"@type": RPC + "QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": RPC + "RetryInfo", "retryDelay": f"{seconds}s"},
    ]
