"""What a handler, a gate or a tool is given, and what it can give back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

MAX_STATE_BYTES = 256 * 1024
MAX_TOKENS = 10**10
MAX_COST_USD = 10**6

_TIMES = ("slot", "last_success_at")


class _Nothing:
    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "horus.NOTHING"


# Returned by a handler that has succeeded, and has nothing to deliver.
NOTHING = _Nothing()


@dataclass(frozen=True)
class Model:
    """How a metered handler reaches its model. The key works only at that address, during the run."""

    name: str
    base_url: str
    api_key: str = field(repr=False)
    # "openai" or "anthropic".
    protocol: str

    @property
    def variables(self) -> dict[str, str]:
        """Those that the provider's SDK reads."""
        prefix = self.protocol.upper()
        return {f"{prefix}_BASE_URL": self.base_url, f"{prefix}_API_KEY": self.api_key}


def _no_secret(name: str) -> str:
    raise LookupError(f"There is no secret named {name}.")


@dataclass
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
    # The task's JSON input, as from a webhook or a chain.
    input: Any = field(default=None, repr=False, kw_only=True)
    # What the schedule's last success left here.
    state: dict[str, Any] = field(default_factory=dict, repr=False, kw_only=True)
    model: Model | None = field(default=None, kw_only=True)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)
    on_log: Callable[[str], None] = field(default=print, repr=False)
    on_usage: Callable[[dict[str, Any]], None] = field(default=print, repr=False, kw_only=True)
    on_secret: Callable[[str], str] = field(default=_no_secret, repr=False, kw_only=True)

    def secret(self, name: str) -> str:
        """A secret of the run's tenant, masked in the run. Raises LookupError if it has none."""
        if not (isinstance(name, str) and 0 < len(name) <= 100):
            raise ValueError("secret: name must be a text of 1 to 100 characters.")
        return self.on_secret(name)

    def log(self, message: object) -> None:
        """Add a line to the run's trace."""
        self.on_log(str(message))

    def record_usage(
        self,
        model: str,
        *,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cost_usd: float | Decimal | None = None,
    ) -> None:
        """Count spending that did not pass the meter. Without a cost, the price table gives one if it can."""
        if not (isinstance(model, str) and 0 < len(model) <= 200 and model.isprintable()):
            raise ValueError("record_usage: model must be a name of 1 to 200 printable characters.")
        tokens = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        for name, count in tokens.items():
            if type(count) is not int or not 0 <= count <= MAX_TOKENS:
                raise ValueError(f"record_usage: {name} must be a whole number from 0 to {MAX_TOKENS:,}.")
        is_number = isinstance(cost_usd, int | float | Decimal)
        if cost_usd is not None and not (is_number and 0 <= float(cost_usd) <= MAX_COST_USD):
            raise ValueError(f"record_usage: cost_usd must be None, or a number from 0 to {MAX_COST_USD:,}.")
        self.on_usage({"model": model, **tokens, "cost_usd": None if cost_usd is None else float(cost_usd)})

    def as_json(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if not callable(value)}
        times = {name: values[name] and values[name].isoformat() for name in _TIMES}
        return values | times | {"model": self.model and asdict(self.model)}

    @classmethod
    def from_json(cls, values: dict[str, Any], on_log: Callable[[str], None], **more: Any) -> "Context":
        times = {name: values[name] and datetime.fromisoformat(values[name]) for name in _TIMES}
        model = values.get("model") and Model(**values["model"])
        # A newer worker may send more.
        values = {name: value for name, value in values.items() if name in cls.__dataclass_fields__}
        return cls(**{**values, **times, "model": model, "on_log": on_log, **more})


def encode_state(state: object) -> str:
    """Raises ValueError, with the run's error, for a state that the next run would not get back."""
    if not isinstance(state, dict):
        raise ValueError(f"ctx.state must be a dict, and is a {type(state).__name__}.")
    try:
        text = json.dumps(state, allow_nan=False)
        _require_text_keys(state)
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"ctx.state is not JSON: {error}.") from None
    size = len(json.dumps(state, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
    if size > MAX_STATE_BYTES:
        raise ValueError(f"ctx.state is {size:,} bytes as JSON, and may be {MAX_STATE_BYTES:,} (256 KB).")
    return text


def _require_text_keys(value: object) -> None:
    """JSON would silently turn the key 1 into "1"."""
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"the key {key!r} is not a string")
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _require_text_keys(item)
