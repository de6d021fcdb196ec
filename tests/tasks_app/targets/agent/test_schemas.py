"""An `output_schema` costs in line with its size, or is refused."""

import random
import tracemalloc

import pytest
from jsonschema import Draft202012Validator, _utils

from horus.core.errors import ValidationError
from tasks_app.targets.agent.output_schema import checks
from tasks_app.targets.agent.output_schema import patterns as schema_patterns


def test_no_long_list_is_compared_pair_by_pair(monkeypatch):
    monkeypatch.setattr(_utils, "equal", lambda *pair: pytest.fail("A pair was compared."))
    items = [{"a": number} for number in range(200)]

    for schema in ({"type": items}, {"items": {"required": items}}):
        with pytest.raises(ValidationError, match="not a JSON Schema"):
            checks.check(schema)
    assert checks.fault({"uniqueItems": True}, items) is None
    assert checks.fault({"uniqueItems": True}, [*items, {"a": 7}]) is not None


def test_items_are_unique_as_json_schema_means_it():
    values = [
        0,
        1,
        1.0,
        1.5,
        True,
        False,
        None,
        "1",
        [1],
        [1.0],
        [True],
        {"a": 1, "b": 2},
        {"b": 2.0, "a": 1},
    ]
    schema = {"uniqueItems": True}
    for pair in ([one, other] for one in values for other in values):
        assert (checks.fault(schema, pair) is None) == Draft202012Validator(schema).is_valid(pair), pair


@pytest.mark.parametrize(
    ("pattern", "weight"),
    [("abc", 3), (r"\w{1,20}", 2000), (r"(a{10}b){5,}", 60), (r"[\d(]{3}", 33), (r"\x{1000}\{9\}", 4)],
)
def test_a_pattern_is_weighed_with_its_repeats_written_out(pattern, weight):
    assert schema_patterns.weight(pattern) == weight


@pytest.mark.parametrize(
    "heavy",
    [
        *(r"\w{150}", r"\w{1, 150}", r"\w{ 150 }", r"\w{00000000150}", r"\w+{150}"),
        *(r"[\w[:digit:]_]{150}", r"[\w[a]_]{150}", r"(?x)\w {150}", "(?x)\\w#a\n{150}"),
    ],
)
def test_heavy_patterns_are_refused_before_any_is_compiled(monkeypatch, heavy):
    monkeypatch.setattr(schema_patterns, "matcher", lambda pattern: pytest.fail("It was compiled."))
    schema = {"allOf": [{"pattern": f"{heavy}x{number}"} for number in range(40)]}

    with pytest.raises(ValidationError, match="Use maxLength"):
        checks.check(schema)
    assert checks.fault(schema, "text") == checks.HEAVY_PATTERNS


def test_an_everyday_schema_and_a_long_result_are_within_the_limits():
    patterns = [r"^\w{1,64}$", r"^\d{4}-\d{2}-\d{2}$", r"^[\w.+-]+@[\w-]+\.[a-z]{2,}$", r"^.{1,2000}$"]
    row = {"type": "array", "prefixItems": [{"type": "string", "pattern": each} for each in patterns]}
    checks.check(schema := {"type": "array", "items": row, "uniqueItems": True})
    rows = [[f"é{number}", "2026-06-01", "a@b.example", "text"] for number in range(500)]

    assert checks.fault(schema, rows) is None
    assert "$[500][1]: 'June' does not match" in checks.fault(schema, [*rows, ["a", "June"]])


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999999999}"])
def test_a_broken_pattern_is_named(pattern):
    with pytest.raises(ValidationError, match="cannot be used"):
        checks.check({"pattern": pattern})


def test_a_reference_cannot_lead_past_the_checks():
    definitions = {"a": {"default": {"patternProperties": {}}}, "a/default": {}}

    checks.check({"$defs": definitions, "$ref": "#/$defs/a~1default"})
    with pytest.raises(ValidationError, match="must name one"):
        checks.check({"$defs": definitions, "$ref": "#/$defs/a/default"})


def test_saving_and_applying_stop_when_their_time_is_spent(monkeypatch):
    monkeypatch.setattr(checks, "MAX_SAVE_SECONDS", 0.02)
    monkeypatch.setattr(checks, "MAX_APPLY_SECONDS", 0.02)

    with pytest.raises(ValidationError, match="Use a smaller one"):
        checks.check({"allOf": [{}] * 10_000})
    assert checks.fault({"items": {"enum": list(range(2000))}}, [1999] * 2000) == checks.TOO_COMPLEX


def test_a_single_step_that_would_be_long_is_not_begun():
    text = "".join(random.Random(1).choices("ab", k=100_000))

    assert checks.fault({"pattern": "a[ab]{5000}c"}, text) == checks.TOO_COMPLEX
    assert checks.fault({"items": True, "unevaluatedItems": False}, [0] * 5001) == checks.TOO_COMPLEX


def test_failed_branches_do_not_each_keep_a_copy_of_the_result():
    tracemalloc.start()
    try:
        assert checks.fault({"anyOf": [False, {"type": "null"}] * 100}, "x" * 200_000).startswith("At $")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
