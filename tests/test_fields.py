"""What is derived from a field's declaration."""

import pytest
from rest_framework import serializers

from horus.core.cli.field_options import FieldOptions
from horus.core.errors import ValidationError
from horus.core.inputs import Flag, Whole
from schedules.inputs import ScheduleInput
from tasks_app.targets.agent.profiles import AgentInput


@pytest.mark.parametrize("accepted", [ScheduleInput, AgentInput])
def test_every_option_has_a_heading_and_help(accepted):
    fields = accepted().fields
    bare = {name for name, field in fields.items() if not (field.help_text and field.style.get("heading"))}
    assert bare <= {"name", "kind"}


def test_what_was_typed_is_read_by_the_type_of_its_field():
    fields = {"limit": Whole(allow_null=True), "on": Flag(), "extra": serializers.JSONField(), "n": Whole()}
    options = FieldOptions(fields, but=[])

    typed = {"limit": "none", "on": False, "extra": '{"a": 1}', "n": None}
    assert options.read(typed) == {"limit": None, "on": False, "extra": {"a": 1}}
    with pytest.raises(ValidationError, match=r"extra.*not JSON"):
        options.read({"extra": "{"})
