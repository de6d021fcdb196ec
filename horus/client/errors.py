"""What a call can raise."""

from collections.abc import Mapping


class HorusError(Exception):
    """The base of all the others."""


class Unreachable(HorusError):
    """No reply came. A write may have been carried out all the same."""


class UnexpectedReply(HorusError):
    """What answered is not the API: a redirect, a web page, or JSON of another shape."""


class WaitTimeout(HorusError, TimeoutError):
    """The wait is over. The work goes on."""


class ApiError(HorusError):
    """The server refused. `errors` has a 400's causes by field, and `retry_after` is in seconds."""

    def __init__(
        self,
        status: int,
        detail: str,
        errors: Mapping[str, list[str]] | None = None,
        retry_after: int | None = None,
    ) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail
        self.errors = dict(errors or {})
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.detail


class InvalidInput(ApiError):
    """The input is wrong or too large. Nothing was stored."""


class Unauthenticated(ApiError):
    """The key is missing, unknown or revoked."""


class Forbidden(ApiError):
    """The caller may not do this."""


class NotFound(ApiError):
    """It does not exist, or belongs to someone else."""


class Conflict(ApiError):
    """Its present state does not allow this."""


class PreconditionFailed(ApiError):
    """Someone has edited it since `if_match` was read. Nothing was changed."""


class Throttled(ApiError):
    """Too many requests."""


class Unavailable(ApiError):
    """The database is away, the scheduler has stalled, or a proxy cannot reach Horus."""


BY_STATUS: Mapping[int, type[ApiError]] = {
    400: InvalidInput,
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    412: PreconditionFailed,
    413: InvalidInput,
    429: Throttled,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}
