"""Reads the calls of the APIs that can be priced. What is not understood still goes through."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, ClassVar

import orjson
from pydantic_ai.messages import (
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.usage import RequestUsage

from horus.core.text import as_text
from tasks_app.model_calls.providers.clients import make_consistent
from tasks_app.model_calls.providers.http_client import complete_usage, count

Json = dict[str, Any]

# For a stream that ends before its provider has counted it. Prose runs to about four.
BYTES_PER_TOKEN = 3
# More than any model writes. A client may give a vast limit to mean none.
MOST_OUTPUT_TOKENS = 10**7


class Exchange:
    """One request, and as much of its reply as has come."""

    # Whose format of usage it has, and which, as genai-prices names them.
    usage_format: ClassVar[tuple[str, str]]
    # As OpenTelemetry names it.
    operation = "chat"

    def __init__(self, request: Json, sent: bytes) -> None:
        self.request = request
        self.body = sent
        self.digest = sha256(type(self).__name__.encode() + sent).hexdigest()
        self.text = ""
        self.calls: defaultdict[Any, Json] = defaultdict(lambda: {"name": "", "id": "", "arguments": ""})
        self.usage: Json = {}
        self.served: dict[str, str] = {}
        self.error: Any = None
        self.has_ended = False
        self._is_counted = False
        self._streamed_bytes = 0

    @property
    def output_tokens(self) -> int | None:
        """The most that the request allows, if it says."""
        limits = (
            count(self.request, name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens")
        )
        return min(max(limits) * (count(self.request, "n") or 1), MOST_OUTPUT_TOKENS) or None

    def read_reply(self, reply: Json) -> None:
        self.has_ended = True
        self._note(reply)

    def read_event(self, event: Json) -> Json | None:
        """Returns the event as the client is to get it, or None if it is not for the client."""
        raise NotImplementedError

    def _note(self, holder: Any) -> None:
        if isinstance(holder, dict):
            self.error = holder.get("error") or self.error
            usage = holder["usage"] if isinstance(holder.get("usage"), dict) else {}
            self.usage |= {name: value for name, value in usage.items() if value is not None}
            for name in ("service_tier", "speed"):
                if isinstance(served := holder.get(name) or usage.get(name), str):
                    self.served[name] = served

    def _streamed(self, *pieces: Any) -> None:
        self._streamed_bytes += sum(len(piece.encode()) for piece in pieces if isinstance(piece, str))

    def _items(self) -> Iterator[tuple[str, Json]]:
        """The request's conversation as ("said" | "asked" | "called" | "returned", its fields)."""
        raise NotImplementedError

    def asked(self) -> ModelRequest:
        """What the request adds after the model's last turn. Instructions are left out, as an agent's are."""
        parts: list[ModelRequestPart] = []
        names: dict[str, str] = {}
        for kind, item in self._items():
            if kind == "asked":
                parts.append(UserPromptPart(_text(item.get("content"))))
            elif kind == "returned":
                id = str(item["id"])
                parts.append(ToolReturnPart(names.get(id, "tool"), _text(item["content"]), id))
            else:
                parts = []
                names[str(item.get("id"))] = str(item.get("name"))
        return ModelRequest(parts)

    def answer(self) -> ModelResponse:
        calls = [ToolCallPart(call["name"], call["arguments"], call["id"]) for call in self.calls.values()]
        return ModelResponse([*([TextPart(self.text)] if self.text else []), *calls], usage=self._tokens())

    @property
    def is_estimated(self) -> bool:
        return not (self.has_ended or self._is_counted or self.error)

    def _tokens(self) -> RequestUsage:
        provider, flavor = self.usage_format
        tokens = RequestUsage()
        if self.usage:
            complete_usage(usage := dict(self.usage))
            reply = {"model": self.request["model"], "usage": usage}
            tokens = RequestUsage.extract(
                reply, provider=provider, provider_url="", provider_fallback=provider, api_flavor=flavor
            )
            make_consistent(tokens)
        if self.is_estimated or (self.error and self._streamed_bytes):
            tokens.input_tokens = tokens.input_tokens or len(self.body) // BYTES_PER_TOKEN
            tokens.output_tokens = max(tokens.output_tokens, -(-self._streamed_bytes // BYTES_PER_TOKEN))
        return tokens

    def _add_to_call(self, place: Any, **pieces: Any) -> None:
        for name, piece in pieces.items():
            self.calls[place][name] += "" if piece is None else as_text(piece)


class ChatCompletion(Exchange):
    usage_format = "openai", "chat"

    def __init__(self, request: Json, sent: bytes) -> None:
        super().__init__(request, sent)
        options = _object(request.get("stream_options"))
        self._hides_usage = bool(request.get("stream")) and not options.get("include_usage")
        if self._hides_usage:
            self.body = orjson.dumps(request | {"stream_options": options | {"include_usage": True}})

    def read_reply(self, reply: Json) -> None:
        super().read_reply(reply)
        self._read_choices(reply, "message")

    def read_event(self, event: Json) -> Json | None:
        self._note(event)
        self._read_choices(event, "delta")
        # Some servers send usage with every chunk, and some no [DONE].
        self._is_counted |= bool(event.get("usage")) and not event.get("choices")
        if not (self._hides_usage and "usage" in event):
            return event
        is_usage_alone = event["usage"] and not (event.get("choices") or event.get("error"))
        return None if is_usage_alone else {name: value for name, value in event.items() if name != "usage"}

    def _read_choices(self, holder: Json, key: str) -> None:
        for choice in _objects(holder.get("choices")):
            self._note(choice)
            message = _object(choice.get(key))
            calls = _objects(message.get("tool_calls"))
            if key == "delta":
                self._streamed(
                    *message.values(), *(_object(call.get("function")).get("arguments") for call in calls)
                )
            if not choice.get("index"):
                self.text += _text(message.get("content") or message.get("refusal"))
                for place, call in enumerate(calls):
                    function = _object(call.get("function"))
                    pieces = {
                        "id": call.get("id"),
                        "name": function.get("name"),
                        "arguments": function.get("arguments"),
                    }
                    self._add_to_call(str(call.get("index", place)), **pieces)

    def _items(self) -> Iterator[tuple[str, Json]]:
        for message in _objects(self.request.get("messages")):
            match message.get("role"):
                case "user":
                    yield "asked", message
                case "tool":
                    yield "returned", {"id": message.get("tool_call_id"), "content": message.get("content")}
                case "assistant":
                    yield "said", {}
                    for call in _objects(message.get("tool_calls")):
                        yield (
                            "called",
                            {"id": call.get("id"), "name": _object(call.get("function")).get("name")},
                        )


class Response(Exchange):
    usage_format = "openai", "responses"

    def read_reply(self, reply: Json) -> None:
        super().read_reply(reply)
        items = _objects(reply.get("output"))
        self.text = _text([item.get("content") for item in items if item.get("type") == "message"])
        for place, item in enumerate(items):
            if "call_id" in item:
                arguments = item.get("arguments") or item.get("input")
                self._add_to_call(place, id=item["call_id"], name=item.get("name"), arguments=arguments)

    def read_event(self, event: Json) -> Json | None:
        self._streamed(event.get("delta"))
        match event.get("type"):
            case "response.output_text.delta":
                self.text += _text(event.get("delta"))
            case "response.completed" | "response.incomplete" | "response.failed":
                self.read_reply(_object(event.get("response")))
            case "error":
                self.error = event.get("error") or event
        return event

    def _items(self) -> Iterator[tuple[str, Json]]:
        if isinstance(given := self.request.get("input"), str):
            yield "asked", {"content": given}
        for item in _objects(given):
            if item.get("role") == "user":
                yield "asked", item
            elif "call_id" in item and "output" in item:
                yield "returned", {"id": item["call_id"], "content": item["output"]}
            elif item.get("role") not in ("system", "developer"):
                yield "called", {"id": item.get("call_id"), "name": item.get("name")}


class Embedding(Exchange):
    usage_format = "openai", "embeddings"
    operation = "embeddings"
    output_tokens = 0

    def read_event(self, event: Json) -> Json | None:
        return event

    def _items(self) -> Iterator[tuple[str, Json]]:
        # What is embedded may be a whole library, and is no conversation.
        return iter(())


class Message(Exchange):
    usage_format = "anthropic", "default"

    def read_reply(self, reply: Json) -> None:
        super().read_reply(reply)
        for place, block in enumerate(_objects(reply.get("content"))):
            self._read_block(place, block, arguments=block.get("input"))

    def read_event(self, event: Json) -> Json | None:
        self._note(event.get("message") or event)
        place, delta = str(event.get("index")), _object(event.get("delta"))
        self._read_block(place, _object(event.get("content_block")))
        self._streamed(delta.get("text"), delta.get("thinking"), delta.get("partial_json"))
        self.text += _text(delta.get("text"))
        if place in self.calls:
            self._add_to_call(place, arguments=delta.get("partial_json"))
        self.has_ended |= event.get("type") == "message_stop"
        return event

    def _read_block(self, place: Any, block: Json, arguments: Any = None) -> None:
        if block.get("type") == "tool_use":
            self._add_to_call(place, id=block.get("id"), name=block.get("name"), arguments=arguments)
        self.text += _text(block.get("text"))

    def _items(self) -> Iterator[tuple[str, Json]]:
        for message in _objects(self.request.get("messages")):
            content = message.get("content")
            if message.get("role") == "assistant":
                yield "said", {}
                yield from (("called", block) for block in _objects(content))
                continue
            results = [block for block in _objects(content) if block.get("type") == "tool_result"]
            for block in results:
                yield "returned", {"id": block.get("tool_use_id"), "content": block.get("content")}
            if (
                rest := [block for block in _objects(content) if block.get("type") != "tool_result"]
                if results
                else content
            ):
                yield "asked", {"content": rest}


PRICED: dict[str, dict[str, type[Exchange]]] = {
    "openai": {
        "POST /v1/chat/completions": ChatCompletion,
        "POST /v1/responses": Response,
        "POST /v1/embeddings": Embedding,
    },
    "anthropic": {"POST /v1/messages": Message},
}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _text(content: Any, depth: int = 3) -> str:
    """Content is a string, or blocks of which only some are text."""
    if isinstance(content, list) and depth:
        return "\n".join(_text(block, depth - 1) for block in content)
    if isinstance(content, dict):
        return as_text(content.get("text") or content.get("refusal") or f"[{content.get('type')}]")
    return content if isinstance(content, str) else ""
