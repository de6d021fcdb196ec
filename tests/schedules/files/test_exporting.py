import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from schedules import operations
from schedules.files.exporting import Export
from schedules.files.progress import Bar
from schedules.files.reading import document
from tasks_app.models import Agent, Job
from tasks_app.targets.agent import profiles
from tests.schedules.files.test_applying import BRIEF, FULL, HELPER, SYNC, TIDY
from tests.support.deployment import ROOT

EXAMPLE = ROOT / "examples/as-code/horus.yaml"
PUBLISHED = ROOT / "docs/as-code.schema.json"
AGENT = HELPER | {
    "instructions": "Two\nlines, and ${LITERAL}. ",
    "input_price": 0.000001,
    "output_price": 3,
    "fallbacks": ["openai:other"],
    "mcp_servers": [{"command": "serve --all", "env": ["TOKEN"]}],
}
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(-1e15, 1e15)
    | st.text(st.sampled_from("${}aA1.e-+:#<*@'\"~ \t\r\n\x1b\x85\xa0\u2028\u202e\ufeffé😀"), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("<${}1 \n", max_size=4), inner, max_size=3)
    ),
    max_leaves=8,
)


def variables(text):
    return re.findall(r"^# (\w+)$", text, re.MULTILINE)


def test_export_then_apply_gives_the_same_state_here_and_elsewhere(
    file, other_file, horus, stored, owner, monkeypatch
):
    theirs = TIDY | {"name": "no", "owner": "owner", "enabled": False}
    other_file.write(
        yaml.safe_dump({"agents": [AGENT], "schedules": [*FULL, theirs]}).replace("${", "$${")
    ).apply()
    before, agent, text = stored(), profiles.as_input(Agent.objects.get()), horus("export").out
    for name in variables(text):
        monkeypatch.setenv(name, "abc" if "HEADERS" in name else "alerts" if "ALERT" in name else "reports")

    assert "0 created, 0 changed, 0 deleted, 5 unchanged" in file.write(text).apply().out
    other_file.write(schedules=[]).apply("--prune")
    assert "5 created" in file.apply().out
    assert (stored(), profiles.as_input(Agent.objects.get()), horus("export").out) == (before, agent, text)
    jsonschema.validate(yaml.safe_load(text), json.loads(PUBLISHED.read_text()))


def test_no_secret_is_exported_and_each_has_a_variable_of_its_own(file, horus, operator):
    profiles.create_agent(HELPER | {"mcp_servers": [{"url": "https://tools.example/mcp?key=hunter"}]})
    secrets = {
        "handler_url": "https://shop.example/c?a='hunter'",
        "headers": {"A-B": "hunter", "A_B": "hunter"},
    }
    for name in ("日次", "週次", "a-b", "a_b"):
        operations.create_schedule(operator, SYNC | secrets | {"name": name})
    payload = {
        "command": "psql postgres://me:hunter@db/x; curl 'https://a.example?hunter'",
        "env": {"A": "hunter"},
    }
    operations.create_schedule(
        operator, TIDY | {"payload": payload, "alert_to": ["https://chat.example/hunter"]}
    )
    operations.create_schedule(operator, BRIEF | {"watch": ["https://news.example/feed?key=hunter"]})

    printed = horus("export")
    assert "hunter" not in printed.out
    assert len(set(variables(printed.out))) == printed.out.count("${") == 18
    assert "Secrets were left out" in printed.err
    assert "mcp_servers: The variable HELPER_MCP_SERVERS_0_URL_" in file.write(printed.out).refused()


def test_one_accounts_export_has_its_schedules_and_their_agents_but_no_entries(horus, api, owner, operator):
    for name in ("helper", "unused"):
        profiles.create_agent(HELPER | {"name": name})
    operations.create_schedule(owner, BRIEF)
    api(operator).post("/entries", TIDY)
    assert yaml.safe_load(horus("export", "--owner", "owner").out) == {
        "agents": [HELPER],
        "schedules": [BRIEF | {"owner": "owner", "timezone": "UTC", "enabled": True}],
    }
    assert "tidy" not in horus("export").out


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(payload=JSON)
@example(payload={"<<": {"a": "$${A}"}, "": ["", "null", "1e3", "a\n\tb\n\n", " a\n b", "true", 1e-07]})
def test_any_payload_is_read_back_as_it_was_stored(operator, payload):
    if not Job.objects.exists():
        operations.create_schedule(operator, TIDY)
    Job.objects.update(payload=[payload])
    (entry,) = document.read(Export().text.encode(), "", Bar()).schedules
    assert repr(entry.fields["payload"]) == repr(Job.objects.get().payload)


def test_the_published_schema_is_current(horus):
    assert horus("export", "--schema").out == PUBLISHED.read_text(), (
        f"Run: horus export --schema > {PUBLISHED}"
    )


@pytest.mark.parametrize("wrong", [{"colour": "red"}, {"overlap": "both"}, {"jitter_secs": -1}, {"cron": 5}])
def test_the_schema_takes_every_field_and_refuses_what_apply_does(file, wrong):
    validator = jsonschema.Draft7Validator(json.loads(PUBLISHED.read_text()))
    validator.check_schema(validator.schema)
    validator.validate({"agents": [AGENT], "schedules": [*FULL, TIDY | {"enabled": "${LIVE}"}]})
    assert not validator.is_valid({"schedules": [TIDY | wrong]})
    assert f"{next(iter(wrong))}: " in file.write(schedules=[TIDY | wrong]).refused()


def test_the_example_fits_the_schema_and_applies(horus, stored, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "secret")
    jsonschema.validate(yaml.safe_load(EXAMPLE.read_text()), json.loads(PUBLISHED.read_text()))
    horus("apply", EXAMPLE)
    assert (stored()["stock-sync"]["headers"], stored()["stock-sync"]["timezone"]) == (
        {"X-Key": "secret"},
        "Europe/Oslo",
    )


def test_what_came_from_a_variable_is_in_no_export_or_later_diff(file, horus, stored, monkeypatch):
    monkeypatch.setenv("K", "s3cret-value")
    entry = SYNC | {
        "handler_url": "https://shop.example/${K}",
        "body": {"token": "${K}", "n": 1, "raw": "$${x}"},
    }
    agent = HELPER | {"instructions": "Sign with ${K}."}
    file.write(agents=[agent], schedules=[entry]).apply()
    before, exported = stored(), horus("export").out

    assert "s3cret" not in exported
    assert "# K\n" in exported
    assert "0 changed" in file.write(exported).apply().out
    assert stored() == before
    assert "s3cret" not in file.write(agents=[HELPER], schedules=[SYNC]).apply().out


def test_a_field_that_was_changed_another_way_is_exported_as_it_is_now(file, horus, monkeypatch):
    monkeypatch.setenv("K", "s3cret-value")
    file.write(schedules=[SYNC | {"body": "${K}"}]).apply()
    horus("schedule", "edit", SYNC["name"], "--body", "plain")
    assert yaml.safe_load(horus("export").out)["schedules"][0]["body"] == "plain"


@pytest.mark.parametrize("written", ["${K:-x}", "${ K }", "${shop-key}", "${"])
def test_a_misspelt_variable_is_refused(file, written):
    assert "body: Write a variable as ${NAME}" in file.write(schedules=[SYNC | {"body": written}]).refused()
