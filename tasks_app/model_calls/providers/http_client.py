"""The HTTP client under OpenAI's and Anthropic's SDKs.

Many servers speak these protocols loosely. Their replies are put right here, before any SDK reads them,
so that one mend serves every provider.
"""

import json
import os
from typing import Any

import httpx2

# The run's own limit bounds the wait for an answer.
TIMEOUT = httpx2.Timeout(None, connect=10)
# Added to an error that came with the status 200. It holds the reply's usage, or null.
USAGE_OF_A_200 = "usage_of_a_200"

_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
_STATUSES = {
    "context_length_exceeded": 400,
    "invalid_prompt": 400,
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "too_many_requests": 429,
    "server_error": 500,
    "overloaded_error": 529,
    "server_is_overloaded": 529,
}
# OpenRouter's, vLLM's, DeepSeek's and Z.ai's finish reasons, and the statuses of Responses.
_BROKEN_ENDINGS = ("error", "abort", "insufficient_system_resource", "network_error", "failed", "cancelled")


class HttpClient(httpx2.AsyncClient):
    def __init__(self) -> None:
        super().__init__(timeout=TIMEOUT, limits=_LIMITS, follow_redirects=True)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if response.status_code != 200 or "json" not in response.headers.get("content-type", ""):
            return response
        try:
            reply = json.loads(await response.aread())
        except ValueError:
            return response
        finally:
            await response.aclose()
        if not isinstance(reply, dict):
            return response
        status, reply = mended(reply)
        headers = [item for item in response.headers.raw if not item[0].lower().startswith(b"content-")]
        headers.append((b"content-type", b"application/json"))
        return httpx2.Response(status, headers=headers, content=json.dumps(reply), request=request)


def keep_openai_headers_from(client: HttpClient, key: str) -> None:
    """OpenAI's SDK adds headers from the OPENAI_* variables wherever it sends. They are for OpenAI alone."""
    custom = _custom_headers("OPENAI_CUSTOM_HEADERS")

    async def remove(request: httpx2.Request) -> None:
        for name in ("OpenAI-Organization", "OpenAI-Project"):
            request.headers.pop(name, None)
        for name, value in custom.items():
            if request.headers.get(name) == value:
                del request.headers[name]
                if name.lower() == "authorization":
                    request.headers[name] = f"Bearer {key}"

    client.event_hooks["request"].append(remove)


def keep_workers_account_from(client: HttpClient, key: str) -> None:
    """The SDKs' variables can say whose account pays. For a call on a tenant's key, only that key may."""
    custom = [
        *_custom_headers("OPENAI_CUSTOM_HEADERS").items(),
        *_custom_headers("ANTHROPIC_CUSTOM_HEADERS").items(),
    ]
    keys = {"authorization": f"Bearer {key}", "x-api-key": key, "api-key": key}

    async def replace(request: httpx2.Request) -> None:
        for name in ("OpenAI-Organization", "OpenAI-Project"):
            request.headers.pop(name, None)
        for name, value in custom:
            if name.lower() in keys and value in request.headers.get_list(name):
                request.headers[name] = keys[name.lower()]

    client.event_hooks["request"].append(replace)


def _custom_headers(variable: str) -> dict[str, str]:
    lines = os.environ.get(variable, "").split("\n")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def mended(reply: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    complete_usage(reply.get("usage"))
    choice = _first_choice(reply)
    if error := _error_in(reply, choice):
        return _status_of(error), {"error": error | {USAGE_OF_A_200: reply.get("usage")}}
    if choice.get("finish_reason") == "":
        choice["finish_reason"] = None
    return 200, reply


def _first_choice(reply: dict[str, Any]) -> dict[str, Any]:
    match reply.get("choices"):
        case [dict() as choice, *_]:
            return choice
    return {}


def _error_in(reply: dict[str, Any], choice: dict[str, Any]) -> dict[str, Any] | None:
    if error := reply.get("error") or choice.get("error"):
        return error if isinstance(error, dict) else {"message": error}
    if (ending := choice.get("finish_reason") or reply.get("status")) in _BROKEN_ENDINGS:
        return {"message": f"The answer broke off ({ending})."}
    return None


def _status_of(error: dict[str, Any]) -> int:
    """The status that the error would have had by itself."""
    code, kind = str(error.get("code")), str(error.get("type"))
    if len(code) == 3 and code.isdecimal() and "400" <= code < "600":
        return int(code)
    return _STATUSES.get(code) or _STATUSES.get(kind) or 502


def complete_usage(usage: Any) -> None:
    """Fill in counts that are missing, and count as output the tokens that only the total shows."""
    if not isinstance(usage, dict) or not usage.keys() & {
        "total_tokens",
        "prompt_tokens",
        "completion_tokens",
    }:
        return
    sent, received = ("input", "output") if _is_of_responses(usage) else ("prompt", "completion")
    inputs, outputs = count(usage, f"{sent}_tokens"), count(usage, f"{received}_tokens")
    reasoning = count(usage.get(f"{received}_tokens_details"), "reasoning_tokens")
    if reasoning > outputs:
        outputs += reasoning
    # Proxies of Anthropic may count these in the total and not in the input.
    cached = count(usage, "cache_read_input_tokens") + count(usage, "cache_creation_input_tokens")
    outputs = max(outputs, count(usage, "total_tokens") - inputs - cached)
    usage |= {f"{sent}_tokens": inputs, f"{received}_tokens": outputs, "total_tokens": inputs + outputs}


def _is_of_responses(usage: dict[str, Any]) -> bool:
    return "input_tokens" in usage and "prompt_tokens" not in usage


def count(usage: Any, name: str) -> int:
    """A number of tokens, and 0 for whatever else a server puts in its place."""
    try:
        return max(int(usage[name]), 0)
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0
