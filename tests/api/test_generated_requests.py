"""Schemathesis against every operation of the OpenAPI document: no 5xx, and no answer outside its schema.

A new route is found by itself. If no request to it succeeds, give it a row in `VALID` or in `real`.
No worker or beat runs, and the network is cut off, so no generated address is looked up or called.
"""

import json
import os
import re
import socket
import sys
from random import Random
from urllib.parse import quote

import hypothesis
import pytest
import schemathesis
from cryptography.fernet import Fernet
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import got_request_exception, request_finished, request_started
from django.db import close_old_connections, connection, transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core import NOT_SET
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from horus.accounts import keys
from tasks_app.lifecycle.work import Result
from tasks_app.models import RunStatus
from tasks_app.operations import secrets
from tests.support import engine
from tests.support.spending import reserve_for, usage_of

pytestmark = pytest.mark.slow

# For each operation: this many generated requests, and six times as many with one awkward value.
EXAMPLES = int(os.environ.get("HORUS_TEST_EXAMPLES", "4"))
SEED = int(os.environ.get("HORUS_TEST_SEED", "0"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]

CALLBACK = {"handler_url": "https://shop.example/cron"}
# A body that succeeds, where an empty one does not. Random text is hardly ever a cron expression or a URL.
VALID = {
    "POST /api/schedules": {"name": "new", "cron": "@daily", **CALLBACK},
    "POST /api/schedules/preview": {"cron": "0 0 29 2 *"},
    "POST /api/schedules/{id}/backfill": {
        "from": "2026-01-01T00:00Z",
        "to": "2026-01-03T00:00Z",
        "dry_run": True,
    },
    "POST /api/entries": {"name": "new", "cron": "@daily", **CALLBACK},
    "POST /api/tasks": {"agent": "helper", "prompt": "Hi"},
    "POST /api/runs/{id}/answer": {"answer": "Yes"},
    "POST /api/write-offs/release": {"tenant": "default"},
    "POST /api/conversations": {"agent": "helper", "message": "Hi"},
    "POST /api/conversations/{id}/messages": {"message": "Hi"},
    "POST /api/agents": {"name": "new", "model": "openai:tiny"},
    "POST /api/channels": {"name": "new", "url": "ntfy://ntfy.example/topic"},
    "POST /api/tenants": {"name": "new"},
    "POST /api/accounts": {"name": "new"},
    "POST /api/roles": {"name": "new"},
    "PUT /api/tenants/{name}/secrets/{secret}": {"value": "never shown"},
    "POST /api/subscriptions": {"url": "https://shop.example/events", "types": ["task.completed"]},
}
# More valid fields, for what is reached only beside them or lies inside them.
TARGETS = [
    {"handler_url": None, "agent": "helper", "prompt": "Hi", "output_schema": {"type": "object"}},
    {"handler_url": None, "agent": None, "prompt": None, "task": "echo", "metadata": {"plan": "free"}},
    {"agent": None, "prompt": None, **CALLBACK, "headers": {"Shop": "1"}, "deliver_to": ["real"]},
]
PROFILE = {
    "model_settings": {"temperature": 1, "thinking": "low", "service_tier": "flex", "extra_body": {"a": 1}},
    "fallbacks": [
        {"model": "tiny", "base_url": "https://models.example", "input_price": 1, "output_price": 1}
    ],
    "mcp_servers": [{"url": "https://tools.example", "prefix": "shop", "api_key_env": "SHOP_KEY"}],
}
VARIANTS = {
    **dict.fromkeys(("POST /api/schedules", "PATCH /api/schedules/{id}", "POST /api/tasks"), TARGETS),
    **dict.fromkeys(("POST /api/agents", "PATCH /api/agents/{name}"), (PROFILE,)),
}

# Values that break programs, and that a few random examples seldom hit.
AWKWARD_TEXT = [
    *("", " ", "a\0b", "a\nb", "..", "a/b", "%", "{0}", "'\"\\", "ß😀\u202e", "²", "x" * 5000, "9" * 5000),
    *("-1", "1e999", "NaN", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "http://[", "***"),
]
AWKWARD_JSON = [
    *AWKWARD_TEXT,
    *("\ud800", None, True, 0, -1, 0.5, 2**31, 2**63, 10**400, 1e308, 1e-308, float("nan")),
    *(
        [],
        [None],
        [""],
        [[]],
        [{}],
        ["a", "a"],
        ["x" * 5000],
        {},
        {"": ""},
        {"a": None},
        {"a": {"b": 10**400}},
    ),
]


@pytest.fixture
def key(operator):
    return keys.issue(operator)


@pytest.fixture
def real(api, operator, key, time, settings):
    """A real id or name for each path parameter, by the segment that comes before it."""
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)

    def create(path, **fields):
        answer = api(operator).post(path, VALID.get(f"POST /api{path}", {}) | fields)
        assert answer.status_code < 300, answer.text
        return answer.json()

    create("/agents", name="helper")
    chat = create("/conversations")
    schedule = create("/schedules", name="real")
    create(f"/schedules/{schedule['id']}/runs")
    engine.work()
    create(
        f"/schedules/{schedule['id']}/backfill", **{"from": "2026-01-01T00:00Z", "to": "2026-01-01T00:00Z"}
    )
    engine.work()
    task = create("/tasks")
    engine.work(Result(RunStatus.PAUSED, question="Go on?", awaiting="answer"))
    usage_of(operator, schedule_id=schedule["id"]).save()
    reserve_for(operator)
    create("/entries", name="entry")
    create("/tenants", name="real")
    create("/accounts", name="real", tenant="real", kind="app")
    create("/accounts", name="heir", tenant="real", kind="app")
    create("/accounts", name="leaver")
    secrets.set_secret(operator, "real", "real", {"value": "never shown"})
    return {
        "schedules": schedule["id"],
        "hooks": create("/schedules", name="hook", webhook="token", webhook_secret=key)["id"],
        "entries": "entry",
        "tasks": task["task_id"],
        "runs": task["runs"][0]["id"],
        "traces": task["runs"][0]["id"],
        "conversations": chat["thread_id"],
        "agents": create("/agents", name="real")["name"],
        "channels": create("/channels", name="real")["name"],
        "roles": create("/roles", name="real")["name"],
        "keys": create("/accounts/real/keys")["id"],
        "subscriptions": create("/subscriptions")["id"],
        "erasures": api(operator).delete("/accounts/leaver").json()["id"],
        **dict.fromkeys(("tenants", "accounts", "secrets"), "real"),
    }


@pytest.fixture(autouse=True)
def no_network(db, monkeypatch):
    tried = []

    def refuse(*arguments, **options):
        tried.append(arguments)
        raise OSError("This test has no network.")

    connection.ensure_connection()
    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        monkeypatch.setattr(socket, name, refuse)
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, refuse)
    yield
    assert tried == []


@pytest.fixture
def prober(real, key, settings):
    # Else the scheduler's health is rightly a 503, as no beat runs.
    settings.HORUS_OS_DISABLE_SCHEDULER = True
    settings.HORUS_API_REQUESTS_PER_MINUTE = 0
    prober = Prober(real, key)
    # Keeps the test's transaction open. Django's client undoes this, so `real` must have used it already.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    got_request_exception.connect(prober.note_exception)
    yield prober
    got_request_exception.disconnect(prober.note_exception)
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def with_one_replaced(data, value):
    """The JSON, with this value in each of its places in turn."""
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        for inner in (value, *with_one_replaced(data[key], value)):
            changed = data.copy()
            changed[key] = inner
            yield changed


class Prober:
    def __init__(self, real, key):
        self.document = SchemaGenerator().get_schema(public=True)
        schema = schemathesis.openapi.from_dict(self.document)
        schema.app = WSGIHandler()
        self.operations = {result.ok().label: result.ok() for result in schema.get_all_operations()}
        self.real, self.headers = real, {"Authorization": f"Bearer {key}", "Host": "testserver"}
        self.faults, self.succeeded, self.sent, self.exception = {}, set(), 0, None

    def note_exception(self, **signal):
        self.exception = sys.exception()

    def valid(self, operation, *, path=None, query=None, body=NOT_SET, headers=None):
        """A request that succeeds, but for what is given."""
        slots = re.findall(r"([^/]+)/{(\w+)}", operation.path)
        usual = VALID.get(operation.label, {}) if operation.body else NOT_SET
        return operation.Case(
            path_parameters={name: self.real.get(segment, "absent") for segment, name in slots}
            | (path or {}),
            query=query,
            headers=headers,
            body=usual if body is NOT_SET else usual | body if isinstance(body, dict) else body,
            media_type="application/json" if operation.body else None,
        )

    def send(self, case):
        """On the world as it was. What a write has stored must be readable too."""
        with transaction.atomic():
            if (succeeded := self._succeeds(case)) and case.method.upper() != "GET":
                connection.check_constraints()
                if reading := self.operations.get(f"GET {case.path}"):
                    self._succeeds(reading.Case(path_parameters=case.path_parameters))
            transaction.set_rollback(True)
        return succeeded

    def _succeeds(self, case):
        self.sent, self.exception = self.sent + 1, None
        # Schemathesis would refuse to spell some of these bodies.
        body = {} if case.body is NOT_SET else {"data": json.dumps(case.body, default=str)}
        answer = case.call(headers=self.headers, environ_base={"REMOTE_ADDR": "127.0.0.1"}, **body)
        try:
            case.validate_response(answer, checks=CHECKS)
        except FailureGroup as failures:
            fault = repr(self.exception) if self.exception else str(failures.exceptions[0])
            request = f"{case.path_parameters} {case.query} {case.body}"
            self.faults.setdefault(f"{case.operation.label}: {fault[:300]}", ascii(request)[:500])
            return False
        if answer.status_code < 300:
            self.succeeded.add(case.operation.label)
        return answer.status_code < 300

    def send_generated(self, operation):
        cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))

        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=EXAMPLES,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(cases)
        def each(case):
            self.send(case)
            # As it stands, it seldom gets past the first check. So its parts go into valid requests.
            self.send(self.valid(operation, query=case.query, body=case.body))
            if isinstance(case.body, dict):
                for name in list(case.body)[:3]:
                    self.send(self.valid(operation, body={name: case.body[name]}))

        each()

    def send_awkward(self, operation):
        described = self.document["paths"][operation.path][operation.method.lower()]
        always, changes = [{}, {"headers": {"Horus-Account": "real"}}], []
        for parameter in described.get("parameters", ()):
            name = parameter["name"]
            if parameter["in"] == "path":
                always.append({"path": {name: "a%00b"}})
                # Without a name, the path would be another route's.
                changes += [
                    {"path": {name: quote(text, safe="")}} for text in AWKWARD_TEXT if text.strip(".")
                ]
            elif parameter["in"] == "query":
                choices = parameter["schema"].get("enum", ("real", "heir"))
                always += [{"query": {name: text}} for text in ("a\0b", *choices)]
                changes += [{"query": {name: text}} for text in AWKWARD_TEXT]
            else:
                usable = (text for text in AWKWARD_TEXT if text.isascii() and text.isprintable())
                changes += [{"headers": {name: text.strip()}} for text in usable]
        if body := described.get("requestBody"):
            always += [{"body": value} for value in (None, ["name"], "name")]
            fields = self._fields(body["content"]["application/json"]["schema"])
            for variant in VARIANTS.get(operation.label, [{}]):
                if variant:
                    assert self.send(self.valid(operation, body=variant)), (operation.label, variant)
                for value in AWKWARD_JSON:
                    changes += [{"body": variant | {name: value}} for name in fields if name not in variant]
                    changes += [{"body": body} for body in with_one_replaced(variant, value)]
        for change in always + Random(SEED).sample(changes, min(len(changes), 6 * EXAMPLES)):
            self.send(self.valid(operation, **change))

    def _fields(self, body):
        if "$ref" in body:
            body = self.document["components"]["schemas"][body["$ref"].rpartition("/")[2]]
        return self._fields(body["oneOf"][0]) if "oneOf" in body else list(body.get("properties", ()))


@pytest.mark.timeout(60 * EXAMPLES)
def test_no_request_gets_a_server_error_or_an_answer_outside_the_schema(prober):
    for operation in prober.operations.values():
        prober.send_awkward(operation)
        prober.send_generated(operation)
    print(f"{prober.sent} requests to {len(prober.operations)} operations")

    assert not prober.faults, "\n".join(f"{fault}\n  {request}" for fault, request in prober.faults.items())
    assert sorted(prober.operations.keys() - prober.succeeded) == []


def test_a_server_error_and_an_answer_outside_the_schema_would_be_noticed(prober, monkeypatch):
    monkeypatch.setattr("tasks_app.api.channels.ChannelSerializer.get_url", lambda *_: 7)
    monkeypatch.setattr("tasks_app.operations.agents.shown", lambda agent: 1 / 0)

    for label in ("GET /api/channels", "GET /api/agents/{name}"):
        prober.send(prober.valid(prober.operations[label]))

    outside, error = prober.faults
    assert "violates schema" in outside
    assert "ZeroDivisionError" in error
