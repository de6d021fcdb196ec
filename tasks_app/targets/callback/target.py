"""A callback as a target: its fields, checks, defaults and summary."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from horus.accounts.rights import check_url
from horus.core.cli.options import TARGET
from horus.core.encryption import readable, shown
from horus.core.errors import ValidationError
from horus.core.inputs import Input, Text, option
from horus.core.outbound import rules
from horus.core.text import MASK
from tasks_app.models import Job, Run, Step, StepType
from tasks_app.targets.base import Payload, Target

METHODS = ("POST", "GET", "PUT", "PATCH", "DELETE", "HEAD")


def _read_headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in filter(None, lines):
        name, colon, value = map(str.strip, line.partition(":"))
        if not colon:
            raise ValueError("Write it as 'Name: value'.")
        if name.lower() in map(str.lower, headers):
            raise ValueError(f"{name} is given twice.")
        headers[name] = value
    return headers


class CallbackFields(Input):
    handler_url = Text(
        allow_null=True,
        max_length=4096,
        **option(TARGET, "The URL to call.", "--url", value="URL", mask=lambda url, _: rules.mask(url)),
    )
    method = serializers.ChoiceField(
        METHODS, allow_null=True, **option(TARGET, "The default is POST.", value="METHOD", read=str.upper)
    )
    headers = serializers.DictField(
        child=Text(allow_blank=True),
        allow_null=True,
        **option(TARGET, "Sent with each call.", "--header", value="'Name: value'", read=_read_headers),
    )
    body = Payload(
        allow_null=True,
        **option(
            TARGET,
            "Replaces the default body. A string is sent as it is.",
            value="TEXT",
            read=lambda text: text or None,
            hint="'' restores the default.",
        ),
    )


def check(job: Job, fields: Mapping[str, Any], _: object) -> dict[str, Any]:
    url, headers = job.handler_url, job.headers
    # What was read masked may be sent back as it is.
    if (given := fields.get("handler_url", url)) not in (url, rules.mask(url)):
        if given.endswith(f"?{MASK}"):
            raise ValidationError({"handler_url": "Give the query: none is stored for this URL."})
        check_url(given, job.owner, "handler_url")
        # It may be the very same URL, whose headers must not be lost with a key that is only mislaid.
        if headers and "headers" not in fields and rules.mask(given) == rules.mask(url):
            readable(url, "Give the headers too: the stored URL")
        # The headers hold secrets that were meant for the old address.
        url, headers = given, None
    if "headers" in fields:
        headers = _headers(fields["headers"] or {}, headers or {}) or None
    return {"handler_url": url, "headers": headers, "method": fields.get("method", job.method) or "POST"}


def _headers(given: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    for name, value in given.items():
        if value == MASK and name not in stored:
            raise ValidationError({"headers": f"Give the value of {name}: none is stored for this URL."})
    kept = {name: stored[name] for name, value in given.items() if value == MASK}
    try:
        rules.check_headers({**given, **shown(kept)})
    except rules.Malformed as error:
        raise ValidationError({"headers": str(error)}) from None
    return {**given, **kept}


def summary(job: Job) -> dict[str, Any]:
    headers = "\n".join(f"{name}: {MASK}" for name in job.headers or ())
    return {"Calls": f"{job.method} {rules.mask(job.handler_url)}", "Headers": headers}


def derived_steps(run: Run) -> list[Step]:
    """Deriving a callback's one step saves a herd a row for each."""
    if not (run.request and run.started_at):
        return []
    copied = {"started_at": run.started_at, "output": run.output, "error": run.error}
    return [Step(type=StepType.HTTP, name=run.request, duration_ms=run.worked_ms, **copied)]


CALLBACK = Target(
    input=CallbackFields,
    check=check,
    timeout_secs=60,
    longest_timeout_secs=60,
    executor="tasks_app.targets.callback.executor.CallbackExecutor",
    summary=summary,
    derived_steps=derived_steps,
    batch_sizes=(100, 3),
    high_volume=True,
)
