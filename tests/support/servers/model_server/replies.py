"""What a test can make the provider do."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

DEFAULT_ANSWER = "All is well."


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A 200. `input_tokens` includes the cached ones, however the wire format counts them."""

    input_tokens: int = 10
    output_tokens: int = 5
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    delay: float = 0
    # Between the events of a stream.
    pause: float = 0
    # The connection is cut after this many of them.
    breaks_after: int | None = None
    # "cut" at the token limit, "filtered", or ended by an "error", whatever the answer already holds.
    # For chat completions also "unsaid", which is an empty finish reason.
    stopped: str = ""
    # Counted apart from the output, as Gemini does. In OpenAI's protocols they show in the total.
    reasoning_tokens: int = 0
    # For OpenAI's protocols, the tier that it says it served.
    service_tier: str = ""
    # Replaces fields of the usage, under the protocol's own names.
    odd_usage: Mapping = field(default_factory=dict)

    def __post_init__(self):
        if self.cache_read_tokens + self.cache_write_tokens > self.input_tokens:
            raise ValueError("input_tokens must include the cached tokens.")


@dataclass(frozen=True)
class Say(Answer):
    text: str = DEFAULT_ANSWER


@dataclass(frozen=True)
class Call(Answer):
    tool: str
    # For chat completions, text is sent as it is.
    arguments: dict | str = field(default_factory=dict)
    # Further (tool, arguments) in the same reply, for chat completions.
    also: list = field(default_factory=list)
    # What the model says before it calls.
    text: str = ""


@dataclass(frozen=True)
class Refuse(Answer):
    reason: str = "I cannot help with that."


@dataclass(frozen=True)
class Empty(Answer):
    """A well-formed answer with no content."""


@dataclass(frozen=True, kw_only=True)
class Error:
    delay: float = 0
    # Sent with the status 200, as by a gateway or a stream that has already begun its reply.
    # For the protocols of OpenAI and Anthropic.
    inside_200: bool = False


@dataclass(frozen=True)
class Fail(Error):
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    message: str = "The provider failed."


@dataclass(frozen=True)
class RateLimit(Error):
    """Bedrock never says how long to wait."""

    retry_after: int = 1


@dataclass(frozen=True)
class Overloaded(Error):
    pass


@dataclass(frozen=True)
class OutOfCredit(Error):
    pass


@dataclass(frozen=True)
class Overflow(Error):
    """The request is larger than the model's context window."""

    window: int = 4096


@dataclass(frozen=True)
class Hang:
    """No reply, until the client gives up or the server stops."""


Reply = Answer | Error | Hang


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"
