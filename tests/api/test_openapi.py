"""Generated requests against the whole schema. No worker runs, so no generated URL is ever called."""

import os

import hypothesis
import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from drf_spectacular.generators import SchemaGenerator
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from horus.accounts import keys
from tests.support import engine

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("HORUS_TEST_EXAMPLES", "6"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
TARGET = {"handler_url": "https://shop.example/cron"}
# Random text is hardly ever a cron expression or a target, so half of the bodies are laid over these.
VALID = {
    "/api/schedules": {"name": "generated", "cron": "@daily", **TARGET},
    "/api/schedules/preview": {"cron": "0 0 29 2 *"},
    "/api/entries": {"name": "generated", "cron": "@daily", **TARGET},
    "/api/tasks": TARGET,
}


@pytest.fixture
def schema(ids):
    loaded = schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True))
    loaded.app = WSGIHandler()
    # Keeps the test's transaction open. Django's client undoes this, so `ids` must have used it already.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield loaded
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.fixture
def ids(api, operator, time):
    """A real id for each collection, so that requests get past the 404."""
    client = api(operator)
    schedule = client.post("/schedules", {"name": "sync", "cron": "@daily", **TARGET}).json()
    run = client.post(f"/schedules/{schedule['id']}/runs").json()
    engine.work()
    return {"schedules": schedule["id"], "tasks": run["task_id"], "runs": run["id"], "traces": run["id"]}


def test_the_schema_is_valid_and_generates_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/entries/{name}" in (tmp_path / "schema.yaml").read_text()


def test_the_schema_and_its_browser_need_no_key(api):
    assert "/api/schedules" in api(None).get("/schema", HTTP_ACCEPT="application/json").json()["paths"]
    assert api(None).get("/docs").status_code == 200


@pytest.mark.timeout(30 * EXAMPLES)
def test_no_request_gets_a_server_error_or_an_answer_outside_the_schema(schema, ids, operator, settings):
    # Else the scheduler's health is rightly a 503, as no beat runs.
    settings.HORUS_OS_DISABLE_SCHEDULER = True
    headers = {"Authorization": f"Bearer {keys.issue(operator)}", "Host": "testserver"}
    succeeded = set()

    def probe(operation):
        cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))

        @hypothesis.settings(
            max_examples=EXAMPLES,
            derandomize=True,
            deadline=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(cases, st.booleans())
        def holds(case, raw):
            if not raw:
                if "id" in (case.path_parameters or {}):
                    case.path_parameters["id"] = ids.get(case.path.split("/")[2], case.path_parameters["id"])
                if case.path in VALID and isinstance(case.body, dict):
                    case.body = case.body | VALID[case.path]
            if case.call_and_validate(headers=headers, checks=CHECKS).status_code < 300:
                succeeded.add(operation.label)

        holds()

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda operation: operation.method.lower() == "delete"):
        probe(operation)

    assert {"POST /api/schedules", "PATCH /api/schedules/{id}", "GET /api/traces/{id}"} <= succeeded
