"""The client is written by hand. These tests keep it in step with the OpenAPI schema."""

import json
import re
import typing
from collections import defaultdict
from contextlib import suppress
from uuid import uuid4

import httpx2
import pytest
from drf_spectacular.generators import SchemaGenerator

from horus.accounts.operations import AccountChanges
from horus.client import Client, NotFound, accounts, agents, channels, inputs, shapes
from schedules.inputs import ScheduleInput

ID = uuid4()
CALLS = [
    lambda horus: next(horus.schedules.list(metadata={"KEY": "1"})),
    lambda horus: horus.schedules.create("name", "@daily"),
    lambda horus: horus.schedules.get(ID),
    lambda horus: horus.schedules.update(ID, if_match="*"),
    lambda horus: horus.schedules.delete(ID, if_match="*"),
    lambda horus: horus.schedules.run(ID, input=1),
    lambda horus: horus.schedules.discard_inputs(ID),
    lambda horus: horus.schedules.backfill(ID, "2026-01-01T00:00Z", "2026-01-02T00:00Z"),
    lambda horus: horus.schedules.get_backfill(ID),
    lambda horus: horus.schedules.cancel_backfill(ID),
    lambda horus: next(horus.schedules.runs(ID)),
    lambda horus: horus.schedules.preview("@daily"),
    lambda horus: next(horus.entries.list()),
    lambda horus: horus.entries.register([]),
    lambda horus: horus.entries.cancel(str(ID)),
    lambda horus: next(horus.tasks.list(status="error", schedule=ID, metadata={"KEY": "1"})),
    lambda horus: horus.tasks.create(idempotency_key="once"),
    lambda horus: horus.tasks.get(ID),
    lambda horus: horus.tasks.cancel(ID),
    lambda horus: horus.tasks.delete(ID),
    lambda horus: next(
        horus.runs.list(
            metadata={"KEY": "1"}, status="failed", schedule=ID, owner="ann", trigger="api", since="7d"
        )
    ),
    lambda horus: horus.runs.get(ID),
    lambda horus: horus.runs.answer(ID, "yes", question_id=ID),
    lambda horus: horus.runs.approve(ID),
    lambda horus: next(horus.traces.list()),
    lambda horus: horus.traces.get(ID),
    lambda horus: next(horus.agents.list()),
    lambda horus: next(horus.agents.profiles()),
    lambda horus: horus.agents.create("helper", "tiny"),
    lambda horus: horus.agents.get(str(ID)),
    lambda horus: horus.agents.update(str(ID)),
    lambda horus: horus.agents.delete(str(ID)),
    lambda horus: next(horus.channels.list()),
    lambda horus: horus.channels.create("ops", "ntfy://topic"),
    lambda horus: horus.channels.get(str(ID)),
    lambda horus: horus.channels.update(str(ID)),
    lambda horus: horus.channels.delete(str(ID)),
    lambda horus: next(horus.conversations.list()),
    lambda horus: horus.conversations.begin("helper", "Hello"),
    lambda horus: horus.conversations.get(ID),
    lambda horus: horus.conversations.delete(ID),
    lambda horus: horus.conversations.send(ID, "Hello", question_id=ID),
    lambda horus: horus.usage(since="7d", run_id=ID, overview=True),
    lambda horus: horus.usage_csv(until="1d", tenant="acme", owner="ann", schedule=ID, agent="helper"),
    lambda horus: next(horus.write_offs.list(id=ID, run_id=ID, schedule_id=ID, account="ann", tenant="acme")),
    lambda horus: horus.write_offs.release(run_id=ID),
    lambda horus: next(horus.secrets.list(str(ID))),
    lambda horus: horus.secrets.set(str(ID), str(ID), "value"),
    lambda horus: horus.secrets.delete(str(ID), str(ID)),
    lambda horus: horus.me(),
    lambda horus: horus.update_me(timezone="UTC"),
    lambda horus: next(horus.tenants.list()),
    lambda horus: horus.tenants.create("acme"),
    lambda horus: horus.tenants.get(str(ID)),
    lambda horus: horus.tenants.update(str(ID)),
    lambda horus: next(horus.accounts.list(tenant="acme", kind="app")),
    lambda horus: horus.accounts.create("ann"),
    lambda horus: horus.accounts.get(str(ID)),
    lambda horus: horus.accounts.update(str(ID)),
    lambda horus: horus.accounts.delete(str(ID), transfer_to="ann"),
    lambda horus: horus.tenants.delete(str(ID)),
    lambda horus: horus.erasures.get(ID),
    lambda horus: horus.accounts.signing_secret(str(ID)),
    lambda horus: horus.accounts.rotate_signing_secret(str(ID)),
    lambda horus: next(horus.keys.list(str(ID))),
    lambda horus: horus.keys.create(str(ID)),
    lambda horus: horus.keys.revoke(ID),
    lambda horus: next(horus.roles.list()),
    lambda horus: horus.roles.create("member"),
    lambda horus: horus.roles.get(str(ID)),
    lambda horus: horus.roles.update(str(ID)),
    lambda horus: horus.roles.delete(str(ID)),
    lambda horus: horus.subscriptions.create("https://shop.example/", ["task.failed"]),
    lambda horus: next(horus.subscriptions.list()),
    lambda horus: horus.subscriptions.delete(ID),
    lambda horus: horus.health(),
    lambda horus: horus.scheduler_health(),
]
KEYWORDS = {
    "POST /api/schedules": inputs.ScheduleOptions,
    "PATCH /api/schedules/{}": inputs.ScheduleChanges,
    "POST /api/schedules/preview": inputs.PreviewOptions,
    "POST /api/entries": inputs.EntryFields,
    "POST /api/tasks": inputs.OneOffFields,
    "POST /api/agents": agents.AgentOptions,
    "PATCH /api/agents/{}": agents.AgentChanges,
    "POST /api/channels": channels.ChannelOptions,
    "PATCH /api/channels/{}": channels.ChannelChanges,
    "POST /api/write-offs/release": inputs.WriteOffChoice,
    "POST /api/tenants": accounts.TenantFields,
    "PATCH /api/tenants/{}": accounts.TenantFields,
    "POST /api/accounts": accounts.AccountOptions,
    "PATCH /api/accounts/{}": accounts.AccountChanges,
    "POST /api/accounts/{}/keys": accounts.KeyFields,
    "POST /api/roles": accounts.RoleFields,
    "PATCH /api/roles/{}": accounts.RoleFields,
}
# Other names for a field, what follows from the target, and what paging sends by itself.
NOT_OFFERED = {*ScheduleInput.aliases, *AccountChanges.aliases, "kind", "cursor"}


@pytest.fixture(scope="module")
def schema():
    return SchemaGenerator().get_schema(public=True)


def fields_of(body, schema):
    if "$ref" in body:
        body = schema["components"]["schemas"][body["$ref"].rpartition("/")[2]]
    return fields_of(body["oneOf"][0], schema) if "oneOf" in body else body["properties"]


def test_every_operation_can_be_called_with_each_of_its_parameters_and_fields(schema):
    offered = defaultdict(set)

    def record(request):
        route = f"{request.method} {request.url.path.replace(str(ID), '{}')}"
        offered[route] |= {*request.url.params, *json.loads(request.content or "{}")}
        offered[route] |= {name for name in ("Idempotency-Key", "If-Match") if name in request.headers}
        offered[route] |= set(KEYWORDS[route].__annotations__) if route in KEYWORDS else set()
        return httpx2.Response(404)

    horus = Client("http://testserver", transport=httpx2.MockTransport(record))
    for call in CALLS:
        with suppress(NotFound):
            call(horus)

    described = {}
    for path, operations in schema["paths"].items():
        # A hook is called by its sender.
        for method, operation in () if path in ("/api/schema", "/api/hooks/{id}") else operations.items():
            names = {one["name"] for one in operation.get("parameters", ()) if one["in"] != "path"}
            if body := operation.get("requestBody"):
                names |= set(fields_of(body["content"]["application/json"]["schema"], schema))
            route = f"{method.upper()} {re.sub('{[a-z_]+}', '{}', path)}"
            described[route] = names - (NOT_OFFERED - offered[route])
    assert offered == described


def test_every_shape_has_the_schemas_fields_and_takes_its_nulls(schema):
    answers = {
        name: body["properties"]
        for name, body in schema["components"]["schemas"].items()
        if "properties" in body and not re.search("(Input|Request|Page|Error|Received)$", name)
    }
    assert len(answers) > 15
    for name, described in answers.items():
        typed = {field.alias or key: field for key, field in getattr(shapes, name).model_fields.items()}
        assert set(typed) == set(described), name
        for field, rule in described.items():
            annotation = typed[field].annotation
            if rule.get("nullable") or "null" in rule.get("type", ()):
                assert annotation is typing.Any or type(None) in typing.get_args(annotation), (name, field)
