"""The OpenAPI document. test_generated_requests.py holds the answers to it."""

import pytest
from django.core.management import call_command

pytestmark = pytest.mark.slow


def test_the_schema_is_valid_and_generates_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/entries/{name}" in (tmp_path / "schema.yaml").read_text()


def test_the_schema_and_its_browser_need_no_key(api):
    assert "/api/schedules" in api(None).get("/schema", HTTP_ACCEPT="application/json").json()["paths"]
    assert api(None).get("/docs").status_code == 200
