"""The options that `schedule create` and `schedule edit` share.

Each parameter has the name of the API's field that it sets, so a new field needs only a line here.
"""

import json
from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from horus.core.commands import given
from horus.core.errors import ValidationError
from schedules.policies import CatchUp, Overlap
from tasks_app.targets import METHODS


def _option(panel: str, *flags: str, value: str, help: str) -> Any:
    return Option(*flags, metavar=value, help=help, rich_help_panel=panel)


_WHEN, _WHAT, _LIMITS = "When", "Target: an agent, a callback or a handler", "Limits"

Timezone = Annotated[
    str | None, _option(_WHEN, "--timezone", value="ZONE", help="An IANA zone, such as Europe/Paris.")
]


def schedule_fields(
    *,
    cron: Annotated[
        str | None, _option(_WHEN, "--cron", value="EXPR", help="Such as '0 9 * * MON-FRI' or 'every 5m'.")
    ] = None,
    timezone: Timezone = None,
    catch_up_policy: Annotated[
        str | None,
        _option(_WHEN, "--catch-up", value="POLICY", help=f"For missed slots: {', '.join(CatchUp.values)}."),
    ] = None,
    overlap: Annotated[
        str | None,
        _option(_WHEN, "--overlap", value="POLICY", help=f"While it is busy: {', '.join(Overlap.values)}."),
    ] = None,
    enabled: Annotated[
        bool | None, Option("--enabled/--disabled", help="Whether it fires.", rich_help_panel=_WHEN)
    ] = None,
    agent: Annotated[
        str | None, _option(_WHAT, "--agent", "--profile", value="NAME", help="The agent to run.")
    ] = None,
    prompt: Annotated[str | None, _option(_WHAT, "--prompt", value="TEXT", help="What to ask it.")] = None,
    handler_url: Annotated[str | None, _option(_WHAT, "--url", value="URL", help="The URL to call.")] = None,
    method: Annotated[
        str | None, _option(_WHAT, "--method", value="METHOD", help=f"{', '.join(METHODS)}.")
    ] = None,
    headers: Annotated[
        list[str] | None,
        _option(_WHAT, "--header", value="'Name: value'", help="Repeat it for several. '' removes all."),
    ] = None,
    body: Annotated[
        str | None, _option(_WHAT, "--body", value="TEXT", help="Sent as it is. '' restores the default.")
    ] = None,
    task: Annotated[str | None, _option(_WHAT, "--task", value="NAME", help="The handler to run.")] = None,
    payload: Annotated[str | None, _option(_WHAT, "--payload", value="JSON", help="What to pass it.")] = None,
    timeout_secs: Annotated[
        int | None, _option(_LIMITS, "--timeout", value="SECONDS", help="Stop a run after this long.")
    ] = None,
    max_attempts: Annotated[
        str | None, _option(_LIMITS, "--max-attempts", value="N", help="A number, or unlimited.")
    ] = None,
    retry_delay_secs: Annotated[
        int | None, _option(_LIMITS, "--retry-delay", value="SECONDS", help="The wait between attempts.")
    ] = None,
) -> dict[str, Any]:
    """The API's input for the options that were typed."""
    fields = given(**locals())
    for name in fields.keys() & _READERS.keys():
        try:
            fields[name] = _READERS[name](fields[name])
        except ValueError as error:
            raise ValidationError({name: str(error)}) from None
    return fields


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"It is not JSON ({error}).") from None


def _headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in filter(None, lines):
        name, colon, value = map(str.strip, line.partition(":"))
        if not colon:
            raise ValueError("Write it as 'Name: value'.")
        if name.lower() in map(str.lower, headers):
            raise ValueError(f"{name} is given twice.")
        headers[name] = value
    return headers


def _attempts(text: str) -> int | None:
    try:
        return None if text.lower() == "unlimited" else int(text)
    except ValueError:
        raise ValueError("Give a number, or unlimited.") from None


_READERS: dict[str, Callable[[Any], Any]] = {
    "method": str.upper,
    "headers": _headers,
    "body": lambda text: text or None,
    "payload": _json,
    "max_attempts": _attempts,
}

REWORDINGS = {
    "agent (with prompt), handler_url or task": "--agent (with --prompt), --url or --task",
    "It goes with agent,": "It goes with --agent,",
    "It goes with handler_url,": "It goes with --url,",
    "It goes with task,": "It goes with --task,",
}
