import io
import json
from urllib.parse import urlencode

import pytest
from django.core.management import CommandError, call_command

from tasks_app.models import Job

SCHEDULE = {"name": "digest", "cron": "@daily", "task": "echo"}


def test_an_edit_replaces_all_of_it_and_a_schedules_tasks_show_it(api, operator):
    client = api(operator)
    created = client.post("/schedules", SCHEDULE | {"metadata": {"user": " 42 ", "note": ""}}).json()
    path = f"/schedules/{created['id']}"
    assert client.patch(path, {"cron": "@hourly"}).json()["metadata"] == {"user": " 42 ", "note": ""}
    assert client.patch(path, {"metadata": {"plan": "pro"}}).json()["metadata"] == {"plan": "pro"}
    task_id = client.post(f"{path}/runs").json()["task_id"]
    assert client.get(f"/tasks/{task_id}").json()["metadata"] == {"plan": "pro"}
    assert [len(client.get(f"/runs?metadata.plan={plan}").json()["runs"]) for plan in ("pro", "free")] == [
        1,
        0,
    ]
    assert client.patch(path, {"metadata": None}).json()["metadata"] == {}


def test_lists_match_keys_and_values_as_plain_text(api, operator):
    client = api(operator)
    pairs = [("1", "true"), ("1", "1"), ("a.b", "null"), ("\"'\\$", '"x"'), ("contains", ""), ("é__%s", "%_")]
    for number, (key, value) in enumerate(pairs):
        metadata = {key: value, "all": "yes"}
        client.post("/schedules", SCHEDULE | {"name": str(number), "metadata": metadata})
        client.post("/tasks", {"title": str(number), "task": "echo", "metadata": metadata})

    for key, label in (("schedules", "name"), ("tasks", "title")):

        def found(*wanted, key=key, label=label):
            query = urlencode([(f"metadata.{name}", value) for name, value in wanted])
            return [each[label] for each in client.get(f"/{key}?{query}").json()[key]]

        assert [found(pair, ("all", "yes")) for pair in pairs] == [[str(n)] for n in range(len(pairs))]
        assert len(found(("all", "yes"))) == len(pairs)
        assert found(("all", "YES")) == found(("all", "")) == found(pairs[0], pairs[2]) == []
        assert "metadata.all=yes" in client.get(f"/{key}?metadata.all=yes&limit=1").json()["next"]


@pytest.mark.parametrize(
    "metadata",
    [
        {str(number): "x" for number in range(21)},
        *({"key": value} for value in (1, True, None, ["x"], {"a": "b"}, "x" * 501, "\0")),
        *({key: "x"} for key in ("", " a", "a=b", "a\nb", "k" * 101)),
        ["a"],
        "a=b",
    ],
)
def test_anything_but_twenty_text_pairs_is_refused(api, operator, metadata):
    for path, body in (("/schedules", SCHEDULE), ("/tasks", {"task": "echo"})):
        refused = api(operator).post(path, body | {"metadata": metadata})
        assert refused.status_code == 400 and refused.json()["detail"].startswith("metadata")
    assert not Job.objects.exists()


@pytest.mark.parametrize(
    "query", ["metadata.=x", "metadata.a=%00", "metadata.%00=x", "metadata.a=1&metadata.a=2"]
)
def test_a_filter_that_cannot_match_is_refused(api, operator, query):
    assert api(operator).get(f"/tasks?{query}").status_code == 400


def test_the_command_line_sets_shows_filters_and_clears_it(operator):
    def horus(*arguments):
        call_command(*arguments, stdout=(out := io.StringIO()), stderr=io.StringIO())
        return out.getvalue()

    horus("schedule", "create", "digest", "--cron", "@daily", "--task", "echo", "--metadata", "user=a=b")
    horus("schedule", "run", "digest")
    assert "user=a=b" in horus("schedule", "show", "digest")
    for noun in ("schedule", "task"):
        assert "digest" in horus(noun, "list", "--metadata", "user=a=b")
        assert "digest" not in horus(noun, "list", "--metadata", "user=c")
        with pytest.raises(CommandError, match="--metadata: Write it as KEY=VALUE"):
            horus(noun, "list", "--metadata", "user")
    assert json.loads(horus("schedule", "edit", "digest", "--metadata", "", "--json"))["metadata"] == {}
