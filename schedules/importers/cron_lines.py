"""Reads a crontab as the cron daemon does."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from schedules.files.reading import pasted
from schedules.importers.report import LeftOut, Unusable
from schedules.triggers.clock.cron import normalise
from schedules.triggers.clock.cron.errors import quoted
from schedules.triggers.clock.cron.fields import DAY, HOUR, MINUTE, MONTH, WEEKDAY, Field

# The longest argument that Linux passes to a shell.
MAX_LINE_BYTES = 128 * 1024

_VARIABLE = re.compile(r"""(["']?)(?P<name>[^\s="']+)\1[ \t]*=[ \t]*(?P<value>.*)""")
# In cronie, a leading dash only keeps the job out of the system log.
_JOB = re.compile(r"-?(?P<timing>@[^ \t]+|[0-9*][^ \t]*(?:[ \t]+[^ \t]+){4})[ \t]+(?P<rest>.+)")
_ITEM = re.compile(r"(?P<range>\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>[0-9]{1,9}))?", re.ASCII)
_HORUS_ONLY = re.compile(r"[#?]|\b(L|[0-9]L|[A-Z]{3}L)\b")
_COMMAND = re.compile(r"((?:\\.|[^%])*)(?:%(.*))?")


@dataclass(frozen=True)
class Line:
    """A line that is neither blank, a comment nor a variable."""

    number: int
    text: str
    # Those set above it.
    variables: Mapping[str, str]

    def split(self) -> tuple[str, str] | None:
        """The timing and what follows it, if this is a job at all."""
        match = _JOB.fullmatch(self.text)
        # A false space would join two fields, and the command's first word would be taken for the fifth.
        if not match or pasted.about_false_space(self.text[: match.start("rest") + 1]):
            return None
        return " ".join(match["timing"].split()), match["rest"]

    def why_no_job(self) -> str:
        cause = (
            pasted.ABOUT_A_FENCE if re.match(pasted.FENCE, self.text) else pasted.about_false_space(self.text)
        )
        if cause:
            return cause[0].upper() + cause[1:]
        return "It is neither NAME=value, nor five time fields or an @alias and a command."


def read_lines(content: bytes) -> Iterator[Line]:
    variables: dict[str, str] = {}
    for number, raw in enumerate(content.splitlines(), 1):
        if len(raw) > MAX_LINE_BYTES:
            raise Unusable(f"Line {number} is longer than {MAX_LINE_BYTES // 1024} KB.")
        try:
            text = raw.decode("utf-8-sig").strip(" \t")
        except UnicodeDecodeError:
            raise Unusable(f"Line {number} is not UTF-8. Save the file as UTF-8.") from None
        if not text.strip() or text.startswith("#"):
            continue
        if match := _VARIABLE.fullmatch(text):
            variables = {**variables, match["name"]: re.sub(r"""^(["'])(.*)\1$""", r"\2", match["value"])}
        else:
            yield Line(number, text, variables)


def split_input(text: str) -> tuple[str, str]:
    """The command and its standard input. The first unescaped % parts them, and later ones break lines."""
    match = _COMMAND.fullmatch(text)
    assert match
    stdin = re.sub(r"(?<!\\)%", "\n", match[2] or "").replace("\\%", "%")
    if stdin and not stdin.endswith("\n"):
        stdin += "\n"
    return match[1].replace("\\%", "%"), stdin


def expression(timing: str, differences: list[str]) -> str:
    """The timing for Horus, which reads some fields more freely than cron does, and some more strictly."""
    if timing.startswith("@"):
        normalise(timing)
        return timing.lower()
    fields = zip(timing.split(), (MINUTE, HOUR, DAY, MONTH, WEEKDAY), strict=False)
    cron = " ".join(
        ",".join(_item(item, field, differences) for item in text.split(",")) for text, field in fields
    )
    return normalise(cron)


def _item(item: str, field: Field, differences: list[str]) -> str:
    if _HORUS_ONLY.search(item.upper()):
        raise LeftOut(f"cron does not accept {quoted(item)}, so the job has not been running.")
    if not (match := _ITEM.fullmatch(item)):
        return item
    first, last, step = match["first"], match["last"], match["step"]
    if last and _position(first, field) > _position(last, field):
        raise LeftOut(
            f"Crons disagree about a range that runs backwards, as {quoted(item)} does. List the values."
        )
    if first and step and not last:
        differences.append(
            f"Crons disagree about {quoted(item)}. Horus counts from {first} to the field's end."
        )
    if step and int(step) > field.size:
        differences.append(
            f"In cron, {quoted(item)} means only the first {field.name} of its range, and that is kept. "
            "For a true interval, write one such as '@every 90m'."
        )
        return f"{match['range']}/{field.size}"
    return item


def _position(text: str, field: Field) -> int:
    value = field.value(text.upper())
    # Sunday may be written as 7, and then comes last.
    return int(text) if text.isdigit() else value
