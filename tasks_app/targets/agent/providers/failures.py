"""What a failed model call means: whether to wait, try again or give up, and whether it may be billed."""

import re

from pydantic_ai import exceptions
from pydantic_ai.usage import RequestUsage

from horus.core.text import as_text, cut, one_line

# How llama.cpp, LM Studio and Ollama word an overflow. pydantic-ai knows the hosted providers' words.
_OVERFLOW = re.compile(r"exceeds the (available )?context (size|length)|greater than the context length")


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


def explain(error: Exception) -> Failed:
    if isinstance(error, exceptions.ModelHTTPError):
        body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        detail = (body.get("message") or body) if isinstance(body, dict) else body
        reason = cut(one_line(as_text(detail or "no reason")), 500)
        passing = error.status_code in (408, 429) or error.status_code >= 500
        return Failed(
            f"The provider answered {error.status_code}: {reason}",
            may_pass=passing and not isinstance(error, exceptions.ModelQuotaExceededError),
            is_rate_limit=isinstance(error, exceptions.ModelRateLimitError | exceptions.ModelOverloadedError),
            retry_after=error.retry_after,
            is_overflow=isinstance(error, exceptions.ModelContextWindowExceededError)
            or bool(_OVERFLOW.search(reason)),
            may_be_billed=error.in_stream,
        )
    if isinstance(error, exceptions.ModelConnectionError):
        return Failed(
            "The provider could not be reached, or the connection broke.",
            may_pass=True,
            may_be_billed=error.phase not in ("pool", "connect"),
        )
    return Failed(
        f"The provider's reply could not be used: {cut(one_line(str(error)), 500)}",
        may_be_billed=not isinstance(error, exceptions.UserError),
    )
