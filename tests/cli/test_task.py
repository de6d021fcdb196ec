import pytest

from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, Run, RunStatus
from tests.support import engine


@pytest.fixture
def run(horus, brief):
    return horus.json("schedule", "run", "brief")


def test_json_is_what_the_api_answers(horus, run, api, operator):
    engine.work()
    get = api(operator).get
    assert horus.json("task", "list") == get("/tasks").json()
    assert horus.json("task", "show", run["task_id"]) == get(f"/tasks/{run['task_id']}").json()
    assert horus.json("trace", "list") == get("/traces").json()
    assert horus.json("trace", "show", run["id"]) == get(f"/traces/{run['id']}").json()


def test_a_tasks_id_and_its_runs_id_both_find_the_task_and_the_trace(horus, run):
    engine.work(Result(RunStatus.SUCCEEDED, "x" * 300))
    for command in ("task", "trace"):
        assert horus(command, "show", run["id"]) == horus(command, "show", run["task_id"])
    assert "x" * 300 in horus("task", "show", run["id"]).out


def test_a_cancelled_task_moves_between_the_lists(horus, run):
    assert run["task_id"] in horus("task", "list", "--status", "pending").out
    horus("task", "cancel", run["task_id"])
    assert run["task_id"] not in horus("task", "list", "--status", "pending").out
    assert run["task_id"] in horus("task", "list", "--status", "cancelled").out


@pytest.mark.parametrize("typed", ["task show", "task cancel", "trace show"])
def test_another_accounts_task_is_absent(horus, run, shop, typed):
    engine.start()
    assert horus.refused(*typed.split(), run["id"], "--owner", "shop").startswith("There is no")


@pytest.mark.parametrize(
    ("awaiting", "wrong", "advice", "right", "stored"),
    [
        (Awaiting.ANSWER, "--approve", "give TEXT", ["Blue"], {"answer": "Blue"}),
        (Awaiting.APPROVAL, "yes", "--approve or --deny", ["--approve"], {"approve": True}),
        (Awaiting.APPROVAL, "no", "--deny", ["--deny", "Too dear"], {"approve": False, "reason": "Too dear"}),
    ],
)
def test_a_paused_run_takes_the_kind_of_answer_it_waits_for_once(
    horus, run, awaiting, wrong, advice, right, stored
):
    engine.work(Result(RunStatus.PAUSED, question="Which?", awaiting=awaiting))
    answer = ("task", "answer", run["task_id"], "--question", str(Run.objects.get().question_id))
    assert "asked something else" in horus.refused(*answer[:-1], run["id"], *right)
    assert " ".join(answer) in horus("task", "show", run["task_id"]).out
    assert advice in horus.refused(*answer, wrong)
    horus(*answer, *right)
    assert Run.objects.get().answer == stored
    horus.refused(*answer, *right)
