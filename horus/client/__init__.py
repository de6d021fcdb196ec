"""A typed client for Horus's HTTP API. It imports nothing of Django or of the server."""

from horus.client.client import Client
from horus.client.errors import (
    ApiError,
    Conflict,
    Forbidden,
    HorusError,
    InvalidInput,
    NotFound,
    PreconditionFailed,
    Throttled,
    Unauthenticated,
    Unavailable,
    UnexpectedReply,
    Unreachable,
    WaitTimeout,
)
from horus.client.events import InvalidEvent, verify_event

__all__ = [
    "ApiError",
    "Client",
    "Conflict",
    "Forbidden",
    "HorusError",
    "InvalidEvent",
    "InvalidInput",
    "NotFound",
    "PreconditionFailed",
    "Throttled",
    "Unauthenticated",
    "Unavailable",
    "UnexpectedReply",
    "Unreachable",
    "WaitTimeout",
    "verify_event",
]
