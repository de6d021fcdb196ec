"""How users' modules declare handlers and tools."""

import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar, overload

from horus.sdk.context import Context

F = TypeVar("F", bound=Callable[..., Any])


class Schedule(NamedTuple):
    fields: dict[str, Any]
    module: str
    line: int


@dataclass(frozen=True)
class Access:
    """Who may use a handler."""

    accounts: frozenset[str]
    # Raises PermissionDenied, with the way to turn the handler on, while it is off.
    require_on: Callable[[], None] = field(default=lambda: None, kw_only=True)

    def admits(self, account: str, is_operator: bool) -> bool:
        return is_operator or account in self.accounts

    def usable_by(self, account: str, is_operator: bool) -> bool:
        """Raises where only a setting is in the way: that is no lost right, and must suspend no schedule."""
        if allowed := self.admits(account, is_operator):
            self.require_on()
        return allowed


@dataclass(frozen=True)
class Handler(Access):
    function: Callable[[Context, Any], Any]
    schedule: Schedule | None = None


HANDLERS: dict[str, Handler] = {}
TOOLS: dict[str, Callable[..., Any]] = {}
REPEATABLE_TOOLS: set[str] = set()


def task(name: str, *, accounts: Iterable[str] = (), **schedule: Any) -> Callable[[F], F]:
    """Declare `function(ctx, payload)` as a handler. Operators may schedule it, and the named accounts.

    Any other argument, such as `cron`, is a field of a schedule of the same name, which `horus sync` makes.
    """
    if not isinstance(name, str) or isinstance(accounts, str):
        raise TypeError('Write @horus.task("name"), or @horus.task("name", accounts=["shop"]).')
    caller = sys._getframe(1)
    declared = Schedule(schedule, caller.f_globals.get("__name__", ""), caller.f_lineno) if schedule else None

    def declare(function: F) -> F:
        _refuse_second("handler", name, function, HANDLERS[name].function if name in HANDLERS else None)
        HANDLERS[name] = Handler(frozenset(accounts), function, declared)
        return function

    return declare


def switched_task(name: str, require_on: Callable[[], None]) -> Callable[[F], F]:
    """Declare a built-in handler for operators that a setting must turn on."""

    def declare(function: F) -> F:
        HANDLERS[name] = Handler(frozenset(), function, require_on=require_on)
        return function

    return declare


@overload
def tool(name: F, *, repeatable: bool = False) -> F: ...
@overload
def tool(name: str | None = None, *, repeatable: bool = False) -> Callable[[F], F]: ...
def tool(name: Any = None, *, repeatable: bool = False) -> Any:
    """Declare a function as a tool that agents may name. A first parameter of type `Context` is filled in.

    `repeatable` says that a call which a crash left without a result may be made again.
    """

    def declare(function: F) -> F:
        chosen = name if isinstance(name, str) else function.__name__
        _refuse_second("tool", chosen, function, TOOLS.get(chosen))
        TOOLS[chosen] = function
        if repeatable:
            REPEATABLE_TOOLS.add(chosen)
        return function

    return declare(name) if callable(name) else declare


def takes_context(function: Callable[..., Any]) -> bool:
    first = next(iter(inspect.signature(function, eval_str=True).parameters.values()), None)
    return first is not None and (first.annotation is Context or first.name == "ctx")


def _refuse_second(what: str, name: str, new: Callable[..., Any], old: Callable[..., Any] | None) -> None:
    if old is not None and old is not new:
        raise ValueError(f"The {what} {name!r} is already declared in {old.__module__}.")
