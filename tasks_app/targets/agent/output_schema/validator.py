"""jsonschema's validator, held to a budget.

The budget is looked at between steps, so each step that could itself be long is replaced or limited.
"""

import json
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from horus.core.text import cut
from tasks_app.targets.agent.output_schema import patterns

MAX_MESSAGE_CHARACTERS = 1000
# At worst, a match costs the pattern's weight for each character of the text.
MAX_MATCH_STEPS = 200_000_000
# jsonschema searches a list for each member, to learn whether it was evaluated.
MAX_UNEVALUATED_MEMBERS = 5000

Errors = Iterator[ValidationError]


class OverBudget(Exception):
    pass


class Budget:
    """Processor time, counted for this thread alone so that a busy worker gives the same answer."""

    def __init__(self, seconds: float, checks: float = float("inf")) -> None:
        self._deadline = time.thread_time() + seconds
        self._checks_left = checks

    def spend(self, checks: int = 0) -> None:
        self._checks_left -= checks
        if self._checks_left < 0 or time.thread_time() > self._deadline:
            raise OverBudget


def errors(schema: dict[str, Any], value: Any, budget: Budget) -> Errors:
    """What is wrong with the value. Raises OverBudget, or RecursionError for a schema without end."""

    def metered(step: Callable[..., Errors | None], checks: int) -> Callable[..., Errors]:
        def apply(*arguments: Any, **options: Any) -> Errors:
            budget.spend(checks)
            for error in step(*arguments, **options) or ():
                budget.spend()
                # A message quotes the whole value, and anyOf keeps one for each of its branches.
                if len(error.message) > 2 * MAX_MESSAGE_CHARACTERS:
                    error.message = cut(error.message, MAX_MESSAGE_CHARACTERS)
                    error.args = (error.message,)
                yield error

        return apply

    def evolve(self: Any, *, schema: Any, **changes: Any) -> Any:
        budget.spend()
        # A $schema would make jsonschema go on with its own class, which has no budget.
        return plain_evolve(self, schema=without_dialect(schema), **changes)

    keywords = Draft202012Validator.VALIDATORS | {"pattern": _matching(), "uniqueItems": _unique_items}
    for name in ("unevaluatedItems", "unevaluatedProperties"):
        keywords[name] = partial(_of_few_members, keywords[name])
    bounded = validators.extend(
        Draft202012Validator, {name: metered(keyword, 1) for name, keyword in keywords.items()}
    )  # type: ignore[no-untyped-call]
    plain_evolve, bounded.evolve = bounded.evolve, evolve
    bounded.descend = metered(bounded.descend, 0)
    yield from bounded(without_dialect(schema), registry=Registry()).iter_errors(value)


def without_dialect(schema: Any) -> Any:
    if isinstance(schema, dict) and "$schema" in schema:
        return {key: value for key, value in schema.items() if key != "$schema"}
    return schema


def _matching() -> Callable[..., Errors]:
    weight, matcher = cache(patterns.weight), cache(patterns.matcher)

    def match(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
        if not isinstance(value, str):
            return
        if weight(pattern) * len(value) > MAX_MATCH_STEPS:
            raise OverBudget
        if not matcher(pattern).isinstance_python(value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    return match


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Errors:
    """jsonschema compares every pair of items that it cannot sort."""
    if wanted and isinstance(value, list):
        items = json.loads(json.dumps(value), parse_float=_whole_if_it_is)
        if len({json.dumps(item, sort_keys=True) for item in items}) < len(items):
            yield ValidationError(f"{value!r} has non-unique elements")


def _whole_if_it_is(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _of_few_members(
    keyword: Callable[..., Errors], validator: Any, rule: Any, value: Any, schema: Any
) -> Errors:
    if isinstance(value, list | dict) and len(value) > MAX_UNEVALUATED_MEMBERS:
        raise OverBudget
    return keyword(validator, rule, value, schema)
