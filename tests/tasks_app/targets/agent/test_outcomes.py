"""How a run ends, what it is given beforehand, and what it remembers."""

import json

import pytest

from horus.core.errors import ValidationError
from schedules.beat import retention
from tasks_app.models import Report, Run
from tasks_app.targets.agent.output_schema import checks
from tests.support.servers.model_server import Call, Say

PRICE = {"type": "object", "properties": {"price": {"type": "number"}}, "required": ["price"]}


def ending(run):
    return run["status"], run["outcome"], run["output"], run["error"]


def test_only_a_tool_says_nothing_or_failure(assistant):
    assert ending(assistant.run(Call("nothing_to_report"))) == ("succeeded", "nothing", None, None)
    assert ending(assistant.run(Call("report_failure", {"reason": "Locked."}))) == (
        "failed",
        "failed",
        None,
        "Locked.",
    )
    assert ending(assistant.run(Say("nothing_to_report"))) == (
        "succeeded",
        "report",
        "nothing_to_report",
        None,
    )
    assert len(assistant.server.requests) == 3

    assistant.profile(outcome_tools=False)
    assistant.run(Say())
    assert "tools" not in assistant.server.requests[-1].body


def test_an_output_schema_makes_the_output_validated_json(assistant):
    assistant.edit(output_schema=PRICE)
    assert assistant.run(Call("final_result", {"price": "low"}), Call("final_result", {"price": 3}))[
        "output"
    ] == {"price": 3}
    assert "$.price" in assistant.server.requests[-1].tool_results[0]
    assert assistant.run(Say("Three."), Say('{"price": 3.5}'))["output"] == {"price": 3.5}

    assistant.server.requests.clear()
    assert "'price' is a required property" in assistant.run(Say("{}"))["error"]
    assert len(assistant.server.requests) == 3

    assistant.edit(output_schema={"type": "array", "items": {"$ref": "#/$defs/p"}, "$defs": {"p": PRICE}})
    assert assistant.run(Call("final_result", {"result": [{"price": 1}]}))["output"] == [{"price": 1}]


def test_a_pattern_cannot_hang_the_worker(assistant):
    assistant.edit(output_schema={"type": "string", "pattern": "^(a+)+$"})
    assert "does not match" in assistant.run(Call("final_result", {"result": "a" * 99 + "!"}))["error"]


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("object", "as an object"),
        ({"type": "thing"}, "not a JSON Schema"),
        ({"$ref": "https://schemas.example/a"}, "$defs"),
        ({"pattern": "(?=a)"}, "look-around"),
        ({"patternProperties": {}}, "not supported"),
    ],
)
def test_a_bad_output_schema_is_refused(assistant, schema, cause):
    refused = assistant.client.patch(f"/schedules/{assistant.id}", {"output_schema": schema})
    assert cause in refused.json()["errors"]["output_schema"][0]


def test_a_gate_decides_whether_the_model_is_called(assistant, tmp_path):
    gate = tmp_path / "gate"
    assistant.edit(name=str(gate), gate="read-gate")
    assert "The gate read-gate failed: FileNotFoundError" in assistant.run()["error"]
    for closed in ("false", "null", "[]"):
        gate.write_text(closed)
        assert ending(assistant.run()) == ("succeeded", "nothing", None, None)
    assert not assistant.server.requests

    gate.write_text('{"new": "a blue kettle"}')
    assert assistant.run()["outcome"] == "report"
    assert "a blue kettle" in assistant.server.requests[0].text


def test_a_gate_is_a_handler_that_the_owner_may_use(assistant, api, owner):
    fields = {"name": "mine", "cron": "@daily", "agent": "helper", "prompt": "Hi"}
    answers = [
        api(owner).post("/schedules", fields | {"gate": gate}) for gate in ("absent", "read-gate", "echo")
    ]
    assert [answer.status_code for answer in answers] == [400, 403, 201]


def test_the_last_reports_are_remembered_past_retention_but_not_trials(assistant, settings):
    settings.SCHEDULE_RUNS_KEPT = 1
    assistant.edit(remember=2)
    assistant.run(Say("Apples"))
    assistant.run(Say("Bread"))
    assert "Apples" in assistant.server.requests[-1].text
    assistant.run(Say("Cheese"))
    assistant.run(Say("Trial"), body={"deliver": False})
    assistant.run(Call("nothing_to_report"))
    retention.prune()
    assert (Run.objects.count(), Report.objects.count()) == (1, 2)

    assistant.run(Say())
    told = assistant.server.requests[-1].text
    assert told.index("Bread") < told.index("Cheese") and "Apples" not in told and "Trial" not in told


def doubling(levels):
    defs = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$defs": defs | {f"d{levels}": {}}}


@pytest.mark.parametrize("schema", [doubling(40), {"$defs": {"d0": {"$ref": "#/$defs/d0"}}}])
def test_a_schema_that_would_take_for_ever_is_refused_or_cut_short(schema, monkeypatch):
    monkeypatch.setattr(checks, "MAX_CHECKS", 2000)
    with pytest.raises(ValidationError, match="without end"):
        checks.check(schema | {"$ref": "#/$defs/d0"})
    checks.check(hidden := schema | {"items": {"$ref": "#/$defs/d0"}})
    assert checks.fault(hidden, [1]) == checks.TOO_COMPLEX


def test_a_property_may_be_named_like_a_keyword():
    checks.check(schema := {"properties": {"$schema": {"type": "string"}, "const": {"const": {"$ref": "x"}}}})
    assert "not of type 'string'" in checks.fault(schema, {"$schema": 1})
    with pytest.raises(ValidationError, match="patternProperties"):
        checks.check({"properties": {"const": {"patternProperties": {}}}})


def test_a_gate_knows_of_trials_and_of_the_last_real_success(assistant):
    assistant.edit(gate="describe-run")
    for body in ({"deliver": False}, None, None):
        assistant.run(body=body)
    told = [json.loads(request.text.rpartition("\n")[2]) for request in assistant.server.requests]
    assert told == [
        {"trial": True, "first": True},
        {"trial": False, "first": True},
        {"trial": False, "first": False},
    ]
