"""What a usage report may be asked for."""

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, TypedDict

from horus.client.connection import Id

By = Literal["schedule", "agent", "model", "owner", "tenant", "day"]


class UsageQuery(TypedDict, total=False):
    # Each is a period back from now such as "7d", a date, or a time with its offset. `until` is left out.
    since: date | str | None
    until: date | str | None
    by: Sequence[By] | str
    run_id: Id | None
    tenant: str | None
    owner: str | None
    # Its id or its name.
    schedule: Id | None
    agent: str | None
    overview: bool


def parameters(query: UsageQuery) -> dict[str, Any]:
    if unknown := query.keys() - UsageQuery.__annotations__.keys():
        raise TypeError(f"Usage cannot be asked for by {', '.join(sorted(unknown))}.")
    by = query.get("by", "schedule")
    given = {name: value.isoformat() if isinstance(value, date) else value for name, value in query.items()}
    return given | {"by": by if isinstance(by, str) else ",".join(by)}
