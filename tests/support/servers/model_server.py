"""A scripted model provider on loopback: OpenAI chat completions, OpenAI Responses and Anthropic Messages."""

import asyncio
import json
import resource
import socket
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

DEFAULT_ANSWER = "All is well."
OPEN_FILES = 4096


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A 200. `input_tokens` includes the cached ones, however the wire format counts them."""

    input_tokens: int = 10
    output_tokens: int = 5
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    delay: float = 0
    # "cut" at the token limit, or "filtered", whatever the answer already holds.
    stopped: str = ""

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


@dataclass(frozen=True)
class Fail:
    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    message: str = "The provider failed."
    delay: float = 0


@dataclass(frozen=True)
class Overflow:
    """The protocol's own refusal of a request that is larger than the model's context window."""

    window: int = 4096
    delay: float = 0


@dataclass(frozen=True)
class Hang:
    """No reply, until the client gives up or the server stops."""


@dataclass
class Request:
    format: str  # "chat", "responses" or "anthropic"
    headers: Mapping[str, str]  # Names match in any letter case.
    body: dict
    time: float = field(default_factory=time.time)
    abandoned: bool = False  # The connection ended before the reply.

    @property
    def model(self) -> str:
        return self.body["model"]

    @property
    def text(self) -> str:
        """The instructions, messages and tool results."""
        return text_of([self.body.get(key) for key in ("instructions", "system", "messages", "input")])

    @property
    def tokens(self) -> int:
        """The size of the whole request, at four bytes a token."""
        return len(json.dumps(self.body, ensure_ascii=False).encode(errors="replace")) // 4

    @property
    def tools(self) -> list[str]:
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", [])]

    @property
    def tool_results(self) -> list[str]:
        items = self.body.get("messages") or self.body["input"]
        if self.format == "anthropic":
            items = [
                block for item in items if isinstance(item["content"], list) for block in item["content"]
            ]
        kinds = ("tool", "function_call_output", "tool_result")
        return [text_of(item) for item in items if item.get("role", item.get("type")) in kinds]


Reply = Answer | Fail | Overflow | Hang


def text_of(value) -> str:
    if isinstance(value, dict):
        value = [value.get(key) for key in ("text", "content", "output")]
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value or ""


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def openai_usage(answer, sent, received):
    cache = {"cached_tokens": answer.cache_read_tokens, "cache_write_tokens": answer.cache_write_tokens}
    return {
        f"{sent}_tokens": answer.input_tokens,
        f"{sent}_tokens_details": cache,
        f"{received}_tokens": answer.output_tokens,
        f"{received}_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.input_tokens + answer.output_tokens,
    }


def chat_completion(answer, model):
    message = {"role": "assistant", "content": None}
    match answer:
        case Say(text):
            message["content"] = text
        case Refuse(reason):
            message["refusal"] = reason
        case Call(tool, arguments, also):
            functions = [
                {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)}
                for name, given in [(tool, arguments), *also]
            ]
            message["content"] = answer.text or None
            message["tool_calls"] = [
                {"id": new_id("call"), "type": "function", "function": f} for f in functions
            ]
    finish_reason = "tool_calls" if isinstance(answer, Call) else "stop"
    finish_reason = {"cut": "length", "filtered": "content_filter"}.get(answer.stopped, finish_reason)
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": openai_usage(answer, "prompt", "completion"),
    }


def openai_response(answer, model):
    message = {"type": "message", "id": new_id("msg"), "role": "assistant", "status": "completed"}
    output = []
    match answer:
        case Say(text):
            output = [message | {"content": [{"type": "output_text", "text": text, "annotations": []}]}]
        case Refuse(reason):
            output = [message | {"content": [{"type": "refusal", "refusal": reason}]}]
        case Call(tool, arguments):
            call = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
            output = [call | {"name": tool, "arguments": json.dumps(arguments), "status": "completed"}]
            if answer.text:
                output = openai_response(Say(answer.text), model)["output"] + output
    reason = {"cut": "max_output_tokens", "filtered": "content_filter"}.get(answer.stopped)
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": int(time.time()),
        "model": model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": openai_usage(answer, "input", "output"),
    }


def anthropic_message(answer, model):
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    message |= {"content": [], "stop_reason": "end_turn", "stop_details": None}
    match answer:
        case Say(text):
            message["content"] = [{"type": "text", "text": text}]
        case Refuse(reason):
            message |= {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": reason}}
        case Call(tool, arguments):
            block = {"type": "tool_use", "id": new_id("toolu"), "name": tool, "input": arguments}
            said = [{"type": "text", "text": answer.text}] if answer.text else []
            message |= {"stop_reason": "tool_use", "content": [*said, block]}
    if answer.stopped:
        message["stop_reason"] = {"cut": "max_tokens", "filtered": "refusal"}[answer.stopped]
    message["usage"] = {
        "input_tokens": answer.input_tokens - answer.cache_read_tokens - answer.cache_write_tokens,
        "output_tokens": answer.output_tokens,
        "cache_read_input_tokens": answer.cache_read_tokens,
        "cache_creation_input_tokens": answer.cache_write_tokens,
    }
    return message


def anthropic_events(message):
    ending = {key: message[key] for key in ("stop_reason", "stop_details")}
    opening = {"content": [], "usage": message["usage"] | {"output_tokens": 0}, **dict.fromkeys(ending)}
    yield {"type": "message_start", "message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            blank, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            blank, delta = (
                {"input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(block["input"])},
            )
        yield {"type": "content_block_start", "index": index, "content_block": block | blank}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


FORMATS = {
    "chat": ("/v1/chat/completions", chat_completion),
    "responses": ("/v1/responses", openai_response),
    "anthropic": ("/v1/messages", anthropic_message),
}


def render(reply: Answer | Fail | Overflow, request: Request) -> web.Response:
    if isinstance(reply, Overflow):
        error = {"type": "invalid_request_error"}
        if request.format == "anthropic":
            error["message"] = f"prompt is too long: {request.tokens} tokens > {reply.window} maximum"
        else:
            error["code"] = "context_length_exceeded"
            error["message"] = (
                f"This model's maximum context length is {reply.window} tokens. "
                f"However, your messages resulted in {request.tokens} tokens."
            )
        return web.json_response({"type": "error", "error": error}, status=400)
    if isinstance(reply, Fail):
        error = {"type": "rate_limit_error" if reply.status == 429 else "api_error", "message": reply.message}
        return web.json_response(
            {"type": "error", "error": error}, status=reply.status, headers=reply.headers
        )
    _, encode = FORMATS[request.format]
    body = encode(reply, request.model)
    if not request.body.get("stream"):
        return web.json_response(body)
    # An agent's plain `run` streams only from Anthropic, whose SDK insists on it for long answers.
    if request.format != "anthropic":
        return render(Fail(400, message="This stand-in streams only Anthropic Messages."), request)
    events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in anthropic_events(body))
    return web.Response(text="".join(events), content_type="text/event-stream")


class ModelServer:
    """Serves from a background thread for the length of a `with` block."""

    def __init__(self):
        self.requests: list[Request] = []
        # By model. A request with more `tokens` gets an Overflow, and uses up no scripted reply.
        self.windows: dict[str, int] = {}
        self._scripts = {}

    def script(self, model: str, *replies: Reply | Callable[[Request], Reply]) -> None:
        """Replace the model's replies. The last one repeats. A callable must not block."""
        self._scripts[model] = list(replies)

    def calls(self, model: str) -> list[Request]:
        return [request for request in self.requests if request.model == model]

    def __enter__(self):
        # Common defaults of 256 and 1024 open files leave no room for a thousand connections.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES, hard)
            )
        listener = socket.create_server(("127.0.0.1", 0), backlog=OPEN_FILES)
        self.anthropic_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.openai_url = f"{self.anthropic_url}/v1"
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete,
            args=[self._serve(listener)],
            name="model-server",
            daemon=True,
        )
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener):
        app = web.Application(client_max_size=64 * 2**20)
        app.add_routes(web.post(path, partial(self._handle, name)) for name, (path, _) in FORMATS.items())
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=OPEN_FILES).start()
        await self._stopping.wait()
        await runner.cleanup()

    async def _handle(self, wire_format, http_request):
        request = Request(wire_format, http_request.headers, await http_request.json())
        replies = self._scripts.get(request.model) or [Say()]
        if request.model in self.windows and request.tokens > self.windows[request.model]:
            replies = [Overflow(self.windows[request.model])]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        self.requests.append(request)
        if callable(reply):
            reply = reply(request)
        try:
            await (asyncio.Future() if isinstance(reply, Hang) else asyncio.sleep(reply.delay))
        except asyncio.CancelledError:
            request.abandoned = True
            raise
        return render(reply, request)
