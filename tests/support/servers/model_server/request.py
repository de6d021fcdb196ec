"""A request as the provider got it, read the same way in every protocol."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from yarl import URL


@dataclass
class Request:
    format: str  # "chat", "responses", "anthropic", "google" or "bedrock"
    url: URL
    model: str
    headers: Mapping[str, str]  # Names match in any letter case.
    body: dict
    time: float = field(default_factory=time.time)
    abandoned: bool = False  # The connection ended before the reply.

    @property
    def text(self) -> str:
        """The instructions, messages and tool results."""
        keys = ("instructions", "system", "systemInstruction", "messages", "input", "contents")
        return text_of([self.body.get(key) for key in keys])

    @property
    def tokens(self) -> int:
        """The size of the whole request, at four bytes a token."""
        return len(json.dumps(self.body, ensure_ascii=False).encode(errors="replace")) // 4

    @property
    def output_limit(self) -> int | None:
        holder = self.body.get("generationConfig") or self.body.get("inferenceConfig") or self.body
        keys = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
        return next((holder[key] for key in keys if key in holder), None)

    @property
    def declarations(self) -> list[dict]:
        tools = self.body.get("tools", [])
        if self.format == "google":
            return [declaration for tool in tools for declaration in tool["functionDeclarations"]]
        if self.format == "bedrock":
            tools = self.body.get("toolConfig", {}).get("tools", [])
            return [tool["toolSpec"] for tool in tools if "cachePoint" not in tool]
        return [tool.get("function", tool) for tool in tools]

    @property
    def tools(self) -> list[str]:
        return [declaration["name"] for declaration in self.declarations]

    @property
    def tool_results(self) -> list[str]:
        if self.format == "google":
            parts = [part for content in self.body["contents"] for part in content["parts"]]
            return [text_of(part) for part in parts if "functionResponse" in part]
        items = self.body.get("messages") or self.body["input"]
        if self.format in ("anthropic", "bedrock"):
            items = [
                block for item in items if isinstance(item["content"], list) for block in item["content"]
            ]
        kinds = ("tool", "function_call_output", "tool_result")
        return [
            text_of(item)
            for item in items
            if item.get("role", item.get("type")) in kinds or "toolResult" in item
        ]


def text_of(value) -> str:
    if isinstance(value, dict):
        if "functionResponse" in value:
            return json.dumps(value["functionResponse"]["response"])
        value = [value.get(key) for key in ("text", "content", "output", "parts", "toolResult")]
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value or ""
