"""Gives a subcommand one option for each field of an input."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar

from typer import Option

from horus.core.cli import options
from horus.core.errors import ValidationError
from horus.core.inputs import AnyField, Name, stem, value_type

F = TypeVar("F", bound=Callable[..., None])

# By the type of a field's values: what --help calls one, and its reader.
_DEFAULTS: Mapping[type, tuple[str, options.Reader]] = {
    bool: ("", bool),
    int: ("N", int),
    float: ("USD", options.dollars),
    str: ("TEXT", str),
    datetime: ("TIME", options.optional),
    list: ("NAME", options.listed),
    dict: ("JSON", options.from_json),
    object: ("JSON", options.from_json),
}


class FieldOptions:
    def __init__(self, fields: Mapping[str, AnyField], *, but: Sequence[str] = ()) -> None:
        self._fields = {name: fields[name] for name in options.by_heading(fields) if name not in but}

    def add_to(self, subcommand: F) -> F:
        """A decorator. The options arrive as the subcommand's `**options`."""
        *own, _options = signature(subcommand).parameters.values()
        for name, field in self._fields.items():
            subcommand.__annotations__[name] = typed = annotation(name, field)
            own.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=typed))
        subcommand.__signature__ = Signature(own)  # type: ignore[attr-defined]
        return subcommand

    def read(self, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The API's input for the options that were typed."""
        values = {}
        for name, field in self._fields.items():
            try:
                if typed.get(name) is not None:
                    values[name] = _reader(field)(typed[name])
            except ValueError as error:
                raise ValidationError({name: str(error)}) from None
        return values


def annotation(name: str, field: AnyField) -> Any:
    """How Typer is told of a field's option."""
    style, kind, read = field.style, value_type(field), _reader(field)
    repeats = kind in (list, dict) and read is not options.from_json
    typed: Any = list[str] if repeats else read if read in (bool, int) else str
    flag = stem(name).replace("_", "-")
    flags = style.get("flags") or [f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"]
    usual = "SECONDS" if name.endswith("_secs") else "NAME" if isinstance(field, Name) else _DEFAULTS[kind][0]
    sentences: list[Any] = [field.help_text, style.get("hint")]
    if repeats:
        sentences.append("Repeat it for several; '' removes all.")
    elif choices := getattr(field, "choices", None):
        sentences.append(f"One of {', '.join(choices)}.")
    if read in (options.optional, options.optional_number, options.dollars):
        sentences.append("'none' clears it.")
    help, value = " ".join(filter(None, sentences)), style.get("value", usual) or None
    option = Option(*flags, metavar=value, help=help, rich_help_panel=style.get("heading"))
    return Annotated[typed | None, option]


def _reader(field: AnyField) -> options.Reader:
    kind = value_type(field)
    default = options.optional_number if kind is int and field.allow_null else _DEFAULTS[kind][1]
    return field.style.get("read") or default
