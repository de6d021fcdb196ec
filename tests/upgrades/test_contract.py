"""The API keeps all that each release's OpenAPI document promised."""

import json

import pytest

from tests.upgrades.contract import breaks, present_document
from tests.upgrades.stored import RELEASES


def document_of(release):
    return json.loads((RELEASES / release / "openapi.json").read_text())


@pytest.mark.parametrize("release", sorted(folder.name for folder in RELEASES.iterdir()))
def test_no_route_or_field_of_a_release_is_broken(release):
    assert list(breaks(document_of(release), present_document())) == []


def shape(document, name):
    return document["components"]["schemas"][name]


def field(document, name):
    owner, _, name = name.partition(".")
    return shape(document, owner)["properties"][name]


BREAKS = {
    "GET /api/usage was removed": lambda api: api["paths"].pop("/api/usage"),
    "GET /api/tasks parameters.query:cursor was removed": (
        lambda api: api["paths"]["/api/tasks"]["get"]["parameters"].pop(0)
    ),
    "GET /api/runs/{id} 404 was removed": lambda api: api["paths"]["/api/runs/{id}"]["get"]["responses"].pop(
        "404"
    ),
    "GET /api/runs/{id} 200.error was removed": lambda api: shape(api, "Run")["properties"].pop("error"),
    "GET /api/tasks/{id} 200.runs[].attempt was retyped": lambda api: field(api, "Run.attempt").update(
        type="string"
    ),
    "GET /api/runs/{id} 200.usage.input_tokens was made nullable": (
        lambda api: field(api, "RunUsage.input_tokens").update(nullable=True)
    ),
    "GET /api/runs/{id} 200.status lost a value": lambda api: field(api, "Run.status")["enum"].pop(),
    "GET /api/runs/{id} 200.slot was made optional": lambda api: shape(api, "Run")["required"].remove("slot"),
    "POST /api/schedules request.timezone is now required": (
        lambda api: shape(api, "ScheduleInputRequest")["required"].append("timezone")
    ),
    "POST /api/schedules request.gate no longer takes null": (
        lambda api: field(api, "ScheduleInputRequest.gate").pop("nullable")
    ),
    "POST /api/schedules request.name has a tighter bound": (
        lambda api: field(api, "ScheduleInputRequest.name").update(maxLength=10)
    ),
}


@pytest.mark.parametrize("finding", BREAKS)
def test_each_kind_of_break_is_found(finding):
    BREAKS[finding](changed := document_of("0.1.0"))
    assert finding in breaks(document_of("0.1.0"), changed)
