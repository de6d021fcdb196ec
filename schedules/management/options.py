"""The options that `schedule create` and `schedule edit` share.

Each parameter has the name of the API's field that it sets, so a new field needs only a line here.
"""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from horus.core.cli import options
from horus.core.cli.commands import given
from horus.core.cli.options import option
from schedules.triggers.clock.policies import CatchUp, Overlap
from tasks_app.targets.callback.target import METHODS

_WHEN, _WHAT, _LIMITS = "When", "Target: an agent, a callback or a handler", "Limits"
_RESULTS = "Results"

Timezone = Annotated[
    str | None, option(_WHEN, "--timezone", value="ZONE", help="An IANA zone, such as Europe/Paris.")
]


def schedule_fields(
    *,
    cron: Annotated[
        str | None, option(_WHEN, "--cron", value="EXPR", help="Such as '0 9 * * MON-FRI' or 'every 5m'.")
    ] = None,
    timezone: Timezone = None,
    catch_up_policy: Annotated[
        str | None,
        option(_WHEN, "--catch-up", value="POLICY", help=f"For missed slots: {', '.join(CatchUp.values)}."),
    ] = None,
    overlap: Annotated[
        str | None,
        option(_WHEN, "--overlap", value="POLICY", help=f"While it is busy: {', '.join(Overlap.values)}."),
    ] = None,
    starts_at: Annotated[
        str | None, option(_WHEN, "--starts-at", value="TIME", help="Such as 2030-01-31T09:00:00Z, or none.")
    ] = None,
    ends_at: Annotated[
        str | None, option(_WHEN, "--ends-at", value="TIME", help="No slot comes after it.")
    ] = None,
    jitter_secs: Annotated[
        int | None, option(_WHEN, "--jitter", value="SECONDS", help="Fire up to this long after each slot.")
    ] = None,
    enabled: Annotated[
        bool | None, Option("--enabled/--disabled", help="Whether it fires.", rich_help_panel=_WHEN)
    ] = None,
    agent: Annotated[
        str | None, option(_WHAT, "--agent", "--profile", value="NAME", help="The agent to run.")
    ] = None,
    prompt: Annotated[str | None, option(_WHAT, "--prompt", value="TEXT", help="What to ask it.")] = None,
    gate: Annotated[
        str | None, option(_WHAT, "--gate", value="HANDLER", help="Runs first. A false result ends the task.")
    ] = None,
    remember: Annotated[
        int | None, option(_WHAT, "--remember", value="N", help="Show the agent its last N reports.")
    ] = None,
    output_schema: Annotated[
        str | None, option(_WHAT, "--output-schema", value="JSON", help="A JSON Schema for its answer.")
    ] = None,
    handler_url: Annotated[str | None, option(_WHAT, "--url", value="URL", help="The URL to call.")] = None,
    method: Annotated[
        str | None, option(_WHAT, "--method", value="METHOD", help=f"{', '.join(METHODS)}.")
    ] = None,
    headers: Annotated[
        list[str] | None,
        option(_WHAT, "--header", value="'Name: value'", help="Repeat it for several. '' removes all."),
    ] = None,
    body: Annotated[
        str | None, option(_WHAT, "--body", value="TEXT", help="Sent as it is. '' restores the default.")
    ] = None,
    task: Annotated[str | None, option(_WHAT, "--task", value="NAME", help="The handler to run.")] = None,
    payload: Annotated[str | None, option(_WHAT, "--payload", value="JSON", help="What to pass it.")] = None,
    timeout_secs: Annotated[
        int | None, option(_LIMITS, "--timeout", value="SECONDS", help="Stop a run after this long.")
    ] = None,
    max_attempts: Annotated[
        str | None, option(_LIMITS, "--max-attempts", value="N", help="A number, or unlimited.")
    ] = None,
    retry_delay_secs: Annotated[
        int | None, option(_LIMITS, "--retry-delay", value="SECONDS", help="The wait between attempts.")
    ] = None,
    max_cost_usd: Annotated[
        str | None, option(_LIMITS, "--max-cost", value="USD", help="Of one run, or none.")
    ] = None,
    daily_budget_usd: Annotated[
        str | None, option(_LIMITS, "--daily-budget", value="USD", help="For a UTC day, or none.")
    ] = None,
    monthly_budget_usd: Annotated[
        str | None, option(_LIMITS, "--monthly-budget", value="USD", help="For a UTC month, or none.")
    ] = None,
    deliver_to: Annotated[
        list[str] | None,
        option(_RESULTS, "--deliver-to", value="TO", help="email, a URL or a channel. '' removes all."),
    ] = None,
    alert_to: Annotated[
        list[str] | None,
        option(_RESULTS, "--alert-to", value="TO", help="Told when it fails, and when it recovers."),
    ] = None,
) -> dict[str, Any]:
    """The API's input for the options that were typed."""
    return options.read(given(**locals()), _READERS)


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
    "payload": options.from_json,
    "output_schema": lambda text: options.from_json(text) if text else None,
    **dict.fromkeys(("starts_at", "ends_at", "gate"), options.optional),
    **dict.fromkeys(("deliver_to", "alert_to"), options.listed),
    **dict.fromkeys(("max_cost_usd", "daily_budget_usd", "monthly_budget_usd"), options.dollars),
    "max_attempts": _attempts,
}

REWORDINGS = {
    "agent (with prompt), handler_url or task": "--agent (with --prompt), --url or --task",
    "It goes with agent,": "It goes with --agent,",
    "It goes with handler_url,": "It goes with --url,",
    "It goes with task,": "It goes with --task,",
}
