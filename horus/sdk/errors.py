"""How an exception in users' code is told to the worker.

Secrets are masked before anything is cut, since the worker would not recognise half of one.
"""

import errno
import traceback
from collections.abc import Collection
from typing import TypedDict

from horus.sdk.protocol import Message
from horus.sdk.text import MAX_STORED_CHARACTERS, cut, redact

MAX_FRAMES = 100
MAX_CAUSES = 5
_SOURCE_CHARACTERS = 300


class Frame(TypedDict):
    file: str
    function: str
    line: int | None
    source: str


class Raised(TypedDict):
    """An exception, without local variables. Its innermost frame comes last."""

    type: str
    module: str
    message: str
    frames: list[Frame]


def answer_for(error: BaseException, secrets: Collection[str]) -> Message:
    trace = redact("".join(traceback.format_exception(error)), secrets)[-MAX_STORED_CHARACTERS:]
    chain = [_raised(each, secrets) for each in _with_causes(error)]
    answer = {"error": describe(error, secrets), "traceback": trace, "exceptions": chain}
    was_killed = isinstance(error, ChildProcessError) and error.errno == errno.EINTR
    return {**answer, "crashed": True} if was_killed else answer


def describe(error: BaseException, secrets: Collection[str] = ()) -> str:
    return cut(redact("".join(traceback.format_exception_only(error)).strip(), secrets))


def _with_causes(error: BaseException) -> list[BaseException]:
    """In the order of a traceback, which ends with the error itself."""
    chain = [error]
    while len(chain) <= MAX_CAUSES:
        first = chain[0]
        cause = first.__cause__ if first.__suppress_context__ else first.__context__
        if cause is None:
            break
        chain.insert(0, cause)
    return chain


def _raised(error: BaseException, secrets: Collection[str]) -> Raised:
    summary = traceback.TracebackException.from_exception(error, limit=-MAX_FRAMES)
    return Raised(
        type=type(error).__qualname__,
        module=type(error).__module__,
        # Unlike str(error), this survives a __str__ that raises.
        message=cut(redact(str(summary), secrets)),
        frames=[
            Frame(
                file=frame.filename,
                function=frame.name,
                line=frame.lineno,
                source=cut(redact(frame.line or "", secrets), _SOURCE_CHARACTERS),
            )
            for frame in summary.stack
        ],
    )
