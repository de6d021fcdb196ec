"""What each release stored, on either database, opens whole in the present code and can be carried on."""

import json

import pytest

from tests.support.servers.model_server import Say
from tests.support.waiting import wait_for
from tests.upgrades import stored

pytestmark = pytest.mark.parametrize("release", sorted(stored.RELEASES.iterdir()), ids=lambda path: path.name)


def known_part(new, old):
    """A later release may add fields."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: known_part(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(known_part, new, old))
    return new


def upgrade(folder, deployment, model_server, receiver):
    """Restores the data with this test's servers in place of the old ones. Returns the API's old answers."""
    script, api = (folder / "database.sql").read_text(), (folder / "api.json").read_text()
    old = json.loads(api)["servers"]
    for name, url in (("model", model_server.openai_url), ("receiver", receiver.url())):
        script, api = script.replace(old[name], url), api.replace(old[name], url)
    recorded, database = json.loads(api), stored.database_of(deployment)
    database.restore(script)
    columns = stored.columns(database)
    before = stored.rows(database, columns)
    deployment.key, answers = recorded["key"], recorded["answers"]

    assert known_part(stored.answers(deployment, deployment.key), answers) == answers
    after = stored.rows(database, columns)
    assert [table for table in before if not before[table] <= after[table]] == []
    return answers


def answer_the_paused_runs(answers, deployment, model_server):
    """Before any beat starts, which would find the questions expired."""
    model_server.script("tiny", Say("Carried on."))
    # The stored schedules are long overdue, and some name hosts that are not this test's.
    deployment.env["HORUS_OS_DISABLE_SCHEDULER"] = "true"
    runs = [run for task in answers.values() for run in task.get("runs", ())]
    paused = {run["awaiting"]: run["id"] for run in runs if run["status"] == "paused"}
    deployment.horus("task", "answer", paused["answer"], "The second.")
    deployment.horus("task", "answer", paused["approval"], "--approve")
    return paused


def assert_all_goes_on(paused, answers, deployment, model_server):
    def finish(run):
        def ended():
            found = deployment.api("GET", f"/runs/{run}")
            return found["finished_at"] and found

        assert wait_for(ended, 120, lambda: deployment.logs)["output"] == "Carried on."

    def sent(text):
        (request,) = (request for request in model_server.requests if text in request.text)
        return request

    (chat,) = answers["conversations"]["conversations"]
    turn = deployment.api("POST", f"/conversations/{chat['id']}/messages", {"message": "And now?"})
    for run in (*paused.values(), turn["id"]):
        finish(run)

    assert "Brief me." in sent("The second.").text
    steps = deployment.api("GET", f"/traces/{paused['approval']}")["steps"]
    assert [step["output"] for step in steps if step["name"] == "divide"] == [0.5]
    thread = deployment.api("GET", f"/runs/{paused['approval']}")["thread_id"]
    *_, call, result, _ = deployment.api("GET", f"/conversations/{thread}")["messages"]
    assert (call["tool"], call["decision"]["verdict"], result["content"]) == ("divide", "approved", "0.5")
    said = ["Hi", "Hello.", "Share nine.", "3.0", "Three each.", "And now?"]
    assert sent("And now?").text.splitlines()[-len(said) :] == said
    earlier = answers[f"conversations/{chat['id']}"]["messages"]
    *kept, question, reply = deployment.api("GET", f"/conversations/{chat['id']}")["messages"]
    assert known_part(kept, earlier) == earlier
    assert (question["content"], reply["content"]) == ("And now?", "Carried on.")


@pytest.mark.slow
def test_on_sqlite(release, embedded, model_server, receiver):
    answers = upgrade(release / "sqlite", embedded, model_server, receiver)
    paused = answer_the_paused_runs(answers, embedded, model_server)
    embedded.spawn("horus", "serve", "--port", str(embedded.port)).expect("Worker ready")
    assert_all_goes_on(paused, answers, embedded, model_server)


def test_on_postgresql(release, scaled, model_server, receiver):
    answers = upgrade(release / "postgresql", scaled, model_server, receiver)
    paused = answer_the_paused_runs(answers, scaled, model_server)
    scaled.start("web", "beat", "worker")
    assert_all_goes_on(paused, answers, scaled, model_server)
