"""How users' modules declare handlers and tools."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

_TIMES = ("slot", "last_success_at")


@dataclass(frozen=True)
class Context:
    """What a handler or a tool knows about the run that calls it."""

    task_id: str
    run_id: str
    attempt: int
    slot: datetime | None
    trigger: str
    schedule: str | None
    owner: str
    roles: list[str] = field(default_factory=list, kw_only=True)
    trial: bool = field(default=False, kw_only=True)
    last_success_at: datetime | None = field(default=None, kw_only=True)
    # In a tool: the same each time that this call is made, so it can serve as an idempotency key.
    call_id: str | None = field(default=None, kw_only=True)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    on_log: Callable[[str], None] = field(default=print, repr=False)

    def log(self, message: object) -> None:
        """Add a line to the run's trace."""
        self.on_log(str(message))

    def as_json(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if name != "on_log"}
        return values | {name: values[name] and values[name].isoformat() for name in _TIMES}

    @classmethod
    def from_json(cls, values: dict[str, Any], on_log: Callable[[str], None]) -> "Context":
        times = {name: values[name] and datetime.fromisoformat(values[name]) for name in _TIMES}
        return cls(**{**values, **times, "on_log": on_log})


@dataclass(frozen=True)
class Handler:
    function: Callable[[Context, Any], Any]
    accounts: frozenset[str]
    # Raises PermissionDenied, with the way to turn the handler on, while it is off.
    require_on: Callable[[], None] = lambda: None

    def usable_by(self, account: str, is_operator: bool) -> bool:
        """Raises where only a setting is in the way: that is no lost right, and must suspend no schedule."""
        if allowed := is_operator or account in self.accounts:
            self.require_on()
        return allowed


HANDLERS: dict[str, Handler] = {}
TOOLS: dict[str, Callable[..., Any]] = {}
REPEATABLE_TOOLS: set[str] = set()


def task(name: str, *, accounts: Iterable[str] = ()) -> Callable[[F], F]:
    """Declare `function(ctx, payload)` as a handler. Operators may schedule it, and the named accounts."""
    if not isinstance(name, str) or isinstance(accounts, str):
        raise TypeError('Write @horus.task("name"), or @horus.task("name", accounts=["shop"]).')

    def declare(function: F) -> F:
        _refuse_second("handler", name, function, HANDLERS[name].function if name in HANDLERS else None)
        HANDLERS[name] = Handler(function, frozenset(accounts))
        return function

    return declare


def switched_task(name: str, require_on: Callable[[], None]) -> Callable[[F], F]:
    """Declare a built-in handler for operators that a setting must turn on."""

    def declare(function: F) -> F:
        HANDLERS[name] = Handler(function, frozenset(), require_on)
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
