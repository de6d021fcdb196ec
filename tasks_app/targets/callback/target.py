"""A callback as a target: its fields, their checks and its defaults."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from horus.accounts.rights import check_url
from horus.core.errors import ValidationError
from horus.core.inputs import Input, Text
from horus.core.outbound import rules
from horus.core.text import MASK
from tasks_app.models import Job
from tasks_app.targets.base import Payload, Target

METHODS = ("POST", "GET", "PUT", "PATCH", "DELETE", "HEAD")


class CallbackFields(Input):
    handler_url = Text(required=False, allow_null=True, max_length=4096)
    method = serializers.ChoiceField(METHODS, required=False, allow_null=True)
    headers = serializers.DictField(child=Text(allow_blank=True), required=False, allow_null=True)
    body = Payload(
        required=False, allow_null=True, help_text="Replaces the default. A string is sent as it is."
    )


def apply(job: Job, fields: Mapping[str, Any], _: object) -> None:
    url = fields.get("handler_url", job.handler_url)
    # What was read masked may be sent back as it is.
    if url not in (job.handler_url, rules.mask(job.handler_url)):
        if url.endswith(f"?{MASK}"):
            raise ValidationError({"handler_url": "Give the query: none is stored for this URL."})
        check_url(url, job.owner, "handler_url")
        # The headers hold secrets that were meant for the old address.
        job.handler_url, job.headers = url, None
    if "headers" in fields:
        job.headers = _headers(fields["headers"] or {}, job.headers or {}) or None
    job.method = fields.get("method", job.method) or "POST"
    job.body = fields.get("body", job.body)


def _headers(given: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    for name, value in given.items():
        if value == MASK and name not in stored:
            raise ValidationError({"headers": f"Give the value of {name}: none is stored for this URL."})
    headers = {name: stored[name] if value == MASK else value for name, value in given.items()}
    try:
        rules.check_headers(headers)
    except rules.Malformed as error:
        raise ValidationError({"headers": str(error)}) from None
    return headers


CALLBACK = Target(input=CallbackFields, apply=apply, timeout_secs=60, longest_timeout_secs=60)
