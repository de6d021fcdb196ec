"""Checks a file's entries as the API would, without the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from horus.accounts.operations import ADMIN
from horus.core.errors import Refusal, ValidationError, explain
from horus.core.inputs import Input, Name
from horus.core.text import cut, redact
from schedules.files.errors import FileError
from schedules.files.progress import Bar
from schedules.files.reading import syntax
from schedules.files.reading.values import Unfilled, Values, is_null
from schedules.inputs import ScheduleInput
from tasks_app.targets.agent.profiles import AgentInput

_SHAPE = "a mapping with agents, schedules or both"


class OwnedScheduleInput(ScheduleInput):
    owner = Name(500, required=False, help_text=f"The account's name. The default is {ADMIN}.")


class LabelInput(Input):
    name = Name(1000, required=False, help_text="Marks what the file makes. The default is the file's path.")


@dataclass
class Entry:
    title: str
    line: int
    fields: dict[str, Any] = field(default_factory=dict)
    # What variables put into each field.
    secrets: dict[str, list[str]] = field(default_factory=dict)
    # The same fields, as they were written.
    written: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.fields["name"])

    @property
    def owner(self) -> str:
        return str(self.fields.get("owner", ADMIN))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            cause = redact(explain(refusal), [text for texts in self.secrets.values() for text in texts])
            raise FileError(f"Line {self.line}, {self.title}: {cause}") from None


@dataclass
class Document:
    label: str
    agents: list[Entry]
    schedules: list[Entry]


def read(data: bytes, default_label: str, bar: Bar) -> Document:
    top = syntax.parse(data)
    # Pruning by a file that came out empty would remove everything.
    if not isinstance(top, syntax.Mapping) or not {"agents", "schedules"} & set(top):
        raise FileError(f"It must be {_SHAPE}. For none, write: schedules: []")
    # Keys that begin with x- are a place for anchors.
    rest = {key: top[key] for key in top if key not in ("agents", "schedules") and not key.startswith("x-")}
    heading = _checked(Entry("the file", top.line), rest, LabelInput())
    return Document(
        heading.fields.get("name", default_label),
        _entries(top.get("agents"), "agent", AgentInput(), bar),
        _entries(top.get("schedules"), "schedule", OwnedScheduleInput(), bar),
    )


def _entries(items: Any, noun: str, checker: Input, bar: Bar) -> list[Entry]:
    if is_null(items):
        return []
    if not isinstance(items, list):
        raise FileError(f"{noun}s must be a list, with a - before each entry.")
    entries: dict[tuple[str, str], Entry] = {}
    for chunk in bar.chunks(items, f"Checking {noun}s"):
        for item in chunk:
            position = f"number {len(entries) + 1}"
            if not isinstance(item, syntax.Mapping):
                raise FileError(f"The {noun} {position} must be a mapping of fields, such as name: sync.")
            name = item.get("name")
            title = f"{noun} {cut(name, 200) if name and isinstance(name, str) else position}"
            entry = _checked(Entry(title, item.line), item, checker)
            if (first := entries.setdefault((entry.owner, entry.name), entry)) is not entry:
                with entry.blamed():
                    raise ValidationError({"name": f"It is in the file twice, first on line {first.line}."})
    return list(entries.values())


def _checked(entry: Entry, written: dict[str, Any], checker: Input) -> Entry:
    given = {}
    with entry.blamed():
        for key, value in written.items():
            name, values = checker.aliases.get(key, key), Values()
            try:
                given[str(key)] = values.read(value, checker.fields.get(name))
            except ValidationError as refusal:
                raise ValidationError({key: refusal.detail}) from None
            if values.secrets:
                entry.secrets[name] = values.secrets
            if values.secrets and name not in ("name", "owner"):
                entry.written[name] = Unfilled().read(value, checker.fields.get(name))
        entry.fields = dict(checker.run_validation(given))
    return entry
