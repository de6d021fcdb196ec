"""Handlers, gates and tools that were written for 0.1.0 run as they did, with that release's settings."""

import json

from tests.support.servers.model_server import Call, Say
from tests.upgrades.stored import RELEASES


def test_they_have_horuss_own_models_settings_and_environment(embedded, model_server):
    embedded.env.update(
        HORUS_TASK_PATH=str(RELEASES / "0.1.0"), HORUS_TASK_MODULES="jobs", DEFAULT_FROM_EMAIL="a@shop.test"
    )
    embedded.serve()

    def run(**schedule):
        embedded.api("POST", "/schedules", {"cron": "0 3 1 1 *", "max_attempts": 1, **schedule})
        return embedded.horus("schedule", "run", schedule["name"], "--wait").stdout

    assert json.loads(run(name="stock", task="take-stock", payload={"group": "tea"})) == {
        "context": [1, None, "manual", "stock", "admin", False, {}],
        "status": "running",
        "cron": "0 3 1 1 *",
        "has_data_folder": True,
        "sender": "a@shop.test",
        "invoice": {
            "total": "9.50",
            "sent": "2026-01-02T03:04:05.678Z",
            "due_in": "P1DT00H00M00S",
            "number": "A1",
        },
    }

    calls = Call("groups_on", {"day": "2026-06-01"}), Call("divide", {"a": 1})
    model_server.script("tiny", *calls, Say("Done."))
    options = f"--model tiny --base-url {model_server.openai_url} --tool groups_on --tool divide"
    embedded.horus("agent", "create", "clerk", *options.split())

    assert "Done." in run(name="ask", agent="clerk", prompt="Count.", gate="has-groups")
    first, *_, last = model_server.requests
    assert "There is 1 group." in str(first.body["messages"])
    assert "When they meet." in str(first.body["tools"])
    assert last.tool_results == ["admin has tea on Monday", "0.25"]
