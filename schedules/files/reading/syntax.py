"""Turns YAML into mappings, lists and text, and leaves it to each field what its text means.

PyYAML's own loader would read `no` as false and `12:30` as 750, keep the last of two equal keys, and crash
on deep nesting. So only its parser is used.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from horus.core.text import MAX_DEPTH, cut
from schedules.files.errors import FileError
from schedules.files.reading import MAX_BYTES, pasted

# Roughly in characters. A few lines of aliases can stand for billions of values.
MAX_EXPANDED = 2 * MAX_BYTES
_VALUE_WEIGHT = 10

_QUOTE = 'Put the value in quotes, as in "*/5 * * * *" or "@daily".'
# Only where YAML needs a real space: in the indentation, after a dash, and after a key's colon.
_FALSE_SPACE = re.compile(rf"[ -]*([^\s:-][^\s:]*:)?{pasted.FALSE_SPACE}")


class Plain(str):
    """Written without quotes, so it may stand for a number, a flag or null."""


class Mapping(dict[str, Any]):
    line = 0


def parse(data: bytes) -> Any:
    text = _without_tabs(_decoded(data))
    builder = _Builder(yaml.parse(text, yaml.CSafeLoader))
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        raise _left_by_pasting(error, text, builder.lines_read) or _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise FileError(f"Line {line}: control characters are not allowed.") from None


def _decoded(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FileError(f"Line {line}: it is not UTF-8. Save the file as UTF-8.") from None


def _without_tabs(text: str) -> str:
    """YAML forbids indenting with tabs. Their width is in doubt only where other lines begin with spaces."""
    mixed = re.search(r"^ +[^\s#]", text, re.MULTILINE)
    indents = r"^\t+(?=[ \t]*(#|$))" if mixed else r"^\t+"
    return re.sub(indents, lambda tabs: "  " * len(tabs[0]), text, flags=re.MULTILINE)


def _left_by_pasting(error: yaml.MarkedYAMLError, text: str, lines_read: int) -> FileError | None:
    """Lines that were read well are passed over, because a prompt may hold a fence or any kind of space."""
    assert error.problem_mark is not None
    lines = text.split("\n")[lines_read : error.problem_mark.line + 1]
    for number, line in enumerate(lines, lines_read + 1):
        if re.match(pasted.FENCE, line.lstrip()):
            return FileError(f"Line {number}: {pasted.ABOUT_A_FENCE}")
        if _FALSE_SPACE.match(line):
            return FileError(f"Line {number}: {pasted.about_false_space(line)}")
    return None


def _explained(error: yaml.MarkedYAMLError, text: str) -> FileError:
    place = error.problem_mark
    assert place is not None
    start = error.context_mark if error.context_mark and "scanning" in str(error.context) else place
    lines = [*text.split("\n"), ""]
    first = lines[min(start.line, len(lines) - 1)][start.column : start.column + 1]
    if "\t" in lines[min(place.line, len(lines) - 1)][: place.column + 1]:
        return FileError(f"Line {place.line + 1}: it mixes tabs with spaces. Indent with spaces.")
    if first and first in "*@`%&!":
        return FileError(f"Line {start.line + 1}: YAML gives a leading {first} a meaning. {_QUOTE}")
    cause = " ".join(filter(None, (error.problem, error.context)))
    if "mapping values" in cause:
        cause += ". Check the indentation, and put a value that holds a colon in quotes"
    return FileError(f"Line {start.line + 1}: it is not valid YAML: {cause}.")


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        self._last_scalar_line = -1
        self.lines_read = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), depth=0)
                if found and value:
                    raise _at(event, "a second document begins. A file holds one.")
                found = found or value
        return found

    def _value(self, event: Any, depth: int, *, is_key: bool = False) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._repeated(event)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _at(event, "tags are not supported. Put a value that begins with ! in quotes.")
        if depth > MAX_DEPTH + 3:
            raise _at(event, f"values may be nested at most {MAX_DEPTH} deep.")
        size_before = self._size
        self._grow(event, _VALUE_WEIGHT + len(getattr(event, "value", "")))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, is_key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _scalar(self, event: Any, is_key: bool) -> str:
        begins_line = event.start_mark.line > self._last_scalar_line
        self._last_scalar_line = event.start_mark.line
        # Text without quotes may have swallowed the lines below it by mistake.
        self.lines_read = (event.end_mark if event.style else event.start_mark).line
        if event.style or event.tag:
            return str(event.value)
        # YAML would take what was meant as a key and its value for one text, and say nothing.
        if (begins_line or is_key) and _FALSE_SPACE.match(event.value):
            raise _at(event, str(pasted.about_false_space(event.value)))
        return Plain(event.value)

    def _repeated(self, alias: Any) -> Any:
        if alias.anchor not in self._anchors:
            raise _at(alias, f"*{cut(alias.anchor, 50)} names no anchor that ends before it. {_QUOTE}")
        value, size = self._anchors[alias.anchor]
        self._grow(alias, size)
        return value

    def _mapping(self, start: Any, depth: int) -> Mapping:
        mapping = Mapping()
        mapping.line = start.start_mark.line + 1
        for event in self._until_end():
            key = self._value(event, depth, is_key=True)
            if not isinstance(key, str):
                raise _at(event, "a key must be text. Put a value that begins with { in quotes.")
            if key in mapping:
                raise _at(event, f"the key {cut(key, 100)} is repeated. Is a - missing before an entry?")
            mapping[key] = self._value(next(self._events), depth)
        return self._merged(mapping, start)

    def _merged(self, mapping: Mapping, start: Any) -> Mapping:
        if "<<" in mapping and any(key == "<<" and isinstance(key, Plain) for key in mapping):
            sources = mapping.pop("<<")
            for source in sources if isinstance(sources, list) else [sources]:
                if not isinstance(source, dict):
                    raise _at(start, "<< takes a mapping, or a list of them.")
                mapping.update({key: value for key, value in source.items() if key not in mapping})
        return mapping

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _grow(self, event: Any, size: int) -> None:
        self._size += size
        if self._size > MAX_EXPANDED:
            raise _at(event, f"with its aliases written out, it is over {MAX_EXPANDED // 1024**2} MB.")


def _at(event: Any, cause: str) -> FileError:
    return FileError(f"Line {event.start_mark.line + 1}: {cause}")
