"""A scripted model provider on loopback, which speaks the protocols of OpenAI, Anthropic, Google and Bedrock.

A reply says what happens, and each protocol's module says how its provider puts that on the wire.
"""

from tests.support.servers.model_server.replies import (
    Call,
    Empty,
    Fail,
    Hang,
    OutOfCredit,
    Overflow,
    Overloaded,
    RateLimit,
    Refuse,
    Say,
)
from tests.support.servers.model_server.request import Request
from tests.support.servers.model_server.server import ModelServer

__all__ = [
    "Call",
    "Empty",
    "Fail",
    "Hang",
    "ModelServer",
    "OutOfCredit",
    "Overflow",
    "Overloaded",
    "RateLimit",
    "Refuse",
    "Request",
    "Say",
]
