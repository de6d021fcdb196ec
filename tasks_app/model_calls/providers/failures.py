"""What a failed model call means: whether to wait, try again or give up, and whether it may be billed."""

import os
import re
from collections.abc import Mapping
from typing import Any

import orjson
from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from horus.core.text import as_text, cut, one_line, redact
from tasks_app.model_calls.providers import tiers
from tasks_app.model_calls.providers.http_client import USAGE_OF_A_200, count, mended

UNREACHABLE = "The provider could not be reached, or the connection broke."

# Wordings that pydantic-ai does not classify.
_OVERFLOW = re.compile(
    r"exceeds the (available )?context (size|length)"  # llama.cpp, Ollama
    r"|greater than the context length"  # LM Studio
    r"|exceed context limit"  # Anthropic, where the input and the limit on output are too much together
    r"|^Request too large for .* tokens per min"  # OpenAI, Groq: it would not fit in any minute's allowance
)
_OUT_OF_CREDIT = re.compile(
    r"credits are depleted"  # Google
    r"|Too many tokens per day"  # Bedrock
    r"|insufficient_quota|billing_hard_limit|credit_balance|(spend|usage)_limit|current_quota"  # OpenAI
)
_BUSY = re.compile(
    r"experiencing high demand"  # Google
    r"|Too many connections"  # Bedrock
    r"|overloaded_error|server_is_overloaded"  # Anthropic's type, and OpenAI's code
)
# The clouds' SDKs read these by themselves, and an error may quote them.
_CLOUD_SECRETS = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "GOOGLE_API_KEY", "GEMINI_API_KEY")
# Raised before anything is sent, by botocore and google-auth.
_NOT_SENT = ("NoCredentialsError", "ParamValidationError", "DefaultCredentialsError", "RefreshError")


class Failed(Exception):
    def __init__(
        self,
        cause: str,
        *,
        may_pass: bool = False,
        is_rate_limit: bool = False,
        retry_after: float | None = None,
        is_overflow: bool = False,
        may_be_billed: bool = False,
        usage: RequestUsage | None = None,
        served: dict[str, str] | None = None,
    ) -> None:
        super().__init__(cause)
        self.may_pass = may_pass
        # Too many requests, or an overloaded provider: every run on this endpoint and key should slow down.
        self.is_rate_limit = is_rate_limit
        self.retry_after = retry_after or 0
        # The request does not fit the model's context window.
        self.is_overflow = is_overflow
        self.may_be_billed = may_be_billed
        # The tokens that the provider counted although it failed. They are charged like any others.
        self.usage = usage
        self.served = served


def explain(error: Exception, key: str) -> Failed:
    if isinstance(error, exceptions.ModelHTTPError):
        return _from_status(error, key)
    if isinstance(error, exceptions.ModelConnectionError):
        return Failed(
            UNREACHABLE,
            may_pass=True,
            may_be_billed=error.phase not in ("pool", "connect"),
        )
    if isinstance(error, exceptions.UserError | exceptions.ModelRequestRejectedError) or (
        type(error).__name__ in _NOT_SENT
    ):
        return not_set_up(error, key)
    return Failed(
        f"The provider's reply could not be used: {_quote(str(error), key)}",
        may_pass=isinstance(error, exceptions.ModelAPIError) and error.in_stream,
        may_be_billed=True,
    )


def in_reply(status: int, content: bytes, headers: Mapping[str, str], key: str) -> Failed | None:
    """The failure, if any, in a reply of OpenAI's or Anthropic's protocol that no SDK has read."""
    try:
        body = orjson.loads(content)
    except ValueError:
        body = content[:2000].decode(errors="replace")
    if status == 200 and isinstance(body, dict):
        status, body = mended(body)
    if status == 200:
        return None
    error = exceptions.ModelHTTPError(status, "", body, headers=headers)
    return _from_status(error, key)


def not_set_up(error: Exception, key: str) -> Failed:
    return Failed(f"The provider could not be called: {_quote(str(error), key)}")


def broken_off(response: ModelResponse) -> Failed:
    reason = (response.provider_details or {}).get("finish_reason", "error")
    return Failed(
        f"The answer broke off ({reason}).",
        may_pass=True,
        may_be_billed=True,
        usage=response.usage,
        served=tiers.served(response),
    )


def wants_max_completion_tokens(failure: Failed) -> bool:
    return "max_completion_tokens" in str(failure) and "not supported" in str(failure)


def _from_status(error: exceptions.ModelHTTPError, key: str) -> Failed:
    body, status = error.body, error.status_code
    if isinstance(body, dict):
        body = body.get("error") or body.get("Error") or body
    fields = body if isinstance(body, dict) else {}
    reason = _quote(fields.get("message") or fields.get("Message") or body or "no reason", key)
    in_a_200 = error.in_stream or USAGE_OF_A_200 in fields
    cause = f"The provider answered {status}{' inside a 200' * in_a_200}: {reason}"
    usage = _usage_of(fields.get(USAGE_OF_A_200))
    said = f"{fields.get('code')} {fields.get('type')} {reason}"

    if isinstance(error, exceptions.ModelQuotaExceededError) or _OUT_OF_CREDIT.search(said):
        return Failed(f"The credit or quota is used up. {cause}", usage=usage)
    if isinstance(error, exceptions.ModelContextWindowExceededError) or _OVERFLOW.search(reason):
        return Failed(cause, is_overflow=True, usage=usage)
    is_busy = isinstance(error, exceptions.ModelOverloadedError) or bool(_BUSY.search(said))
    return Failed(
        cause,
        may_pass=is_busy or status in (408, 429) or status >= 500,
        is_rate_limit=is_busy or status == 429,
        retry_after=error.retry_after,
        # A stream may have carried part of an answer. A gateway's refusal of the request carried none.
        may_be_billed=error.in_stream or (in_a_200 and status >= 500 and not is_busy),
        usage=usage,
    )


def _usage_of(sent: Any) -> RequestUsage | None:
    if not isinstance(sent, dict):
        return None
    inputs = count(sent, "prompt_tokens") or count(sent, "input_tokens")
    outputs = count(sent, "completion_tokens") or count(sent, "output_tokens")
    cached = count(sent.get("prompt_tokens_details") or sent.get("input_tokens_details"), "cached_tokens")
    usage = RequestUsage(input_tokens=inputs, output_tokens=outputs, cache_read_tokens=min(cached, inputs))
    return usage if usage.total_tokens else None


def _quote(said: object, key: str) -> str:
    """Keys are masked before the cut, which could otherwise leave half of one."""
    secrets = [key, *(os.environ.get(name, "") for name in _CLOUD_SECRETS)]
    return cut(one_line(redact(as_text(said), secrets)), 500)
