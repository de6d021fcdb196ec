"""Finds what a server should have taken out of a reply's text: reasoning, and tool calls in a chat template.

A good report may speak of either, so what is quoted or stands inside a sentence does not count.
Every pattern here runs in linear time.
"""

import json
import re
from collections.abc import Collection

# Fenced, inline and indented code, quotation marks, and block quotes.
_QUOTED = r'```(?s:.*?)(?:```|\Z)|`[^`\n]*`|"[^"\n]*"|^(?:>| {4}|\t).*'
_OPENS_A_SENTENCE = r"(?:^|(?<=[.!?。])|(?<=[.!?。] ))"

_THINK_TAG = re.compile(
    rf"{_QUOTED}|<think>(?s:.*?)(?:</think>|\Z)"
    rf"|(?P<found>(?:{_OPENS_A_SENTENCE}|(?<=[\w)]))</think>(?! [a-z]|[.,;:]))",
    re.MULTILINE,
)

# How Hermes and Qwen, Mistral, Llama, Granite and DeepSeek open a call, then the start of its body.
_CALL_TAG = re.compile(
    rf"{_QUOTED}|(?P<found>(?:{_OPENS_A_SENTENCE}|(?<=: ))"
    r"(?:<(?:tool|function)_calls?>|<function=|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call)\|>|<.tool▁calls▁begin.>)"
    r"\s*+(?:[\[{<]|[\w.-]++\s*+[\[{(<>]))",
    re.MULTILINE,
)
_CALL_ENDINGS = ("}", "]", '")', "_call>", "_calls>", "</function>", "|>", "\uff5c>")
_PYTHON_CALL = re.compile(r"\[?([\w-]++)\((?:\w++=.*)?\)\]?", re.DOTALL)
_ONE_CODE_BLOCK = re.compile(r"```\w*+\n((?:(?!```).)*+)```", re.DOTALL)


def without_reasoning(text: str) -> str:
    """Some templates put `<think>` in the prompt, so that the reply holds only the closing tag."""
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2].lstrip()
    closing = _first_unquoted(_THINK_TAG, text)
    return text[closing.end() :].lstrip() if closing else text


def is_tool_call(text: str, tools: Collection[str], *, is_cut: bool = False) -> bool:
    """A model that means a call begins with it or stops after it. One that quotes a call writes around it."""
    text = text.strip()
    if block := _ONE_CODE_BLOCK.fullmatch(text):
        text = block[1].strip()
    if tag := _first_unquoted(_CALL_TAG, text):
        return tag.start() == 0 or is_cut or text.endswith(_CALL_ENDINGS)
    if call := _PYTHON_CALL.fullmatch(text):
        return call[1] in tools
    last_object = text[text.rfind("\n{") + 1 :]
    return _opens_with_json_call(text, tools) or (
        text.endswith("}") and _opens_with_json_call(last_object, tools)
    )


def _first_unquoted(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next((match for match in pattern.finditer(text) if match["found"]), None)


def _opens_with_json_call(text: str, tools: Collection[str]) -> bool:
    try:
        value, _ = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return False
    match value[0] if isinstance(value, list) and value else value:
        case (
            {"name": str(name), "arguments": _}
            | {"name": str(name), "parameters": _}
            | {"function": {"name": str(name), "arguments": _}}
        ):
            return name in tools
    return False
