"""A run goes on from its last finished step. tests/faults does the same to real processes, with signals."""

import asyncio
import threading
import uuid

import pytest
from aiohttp import web

from tasks_app import lifecycle
from tasks_app.execution import journal
from tasks_app.leases import expiry
from tasks_app.models import ConversationMessage, Process, Reservation, Run, Task
from tasks_app.targets.agent.loop import history
from tests.support import engine
from tests.support.servers.model_server import Call, Fail, Hang, Say
from tests.support.servers.receiver import HANG
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

THINK = Call("think")


@pytest.fixture(autouse=True)
def _close_the_last_worker(assistant):
    yield
    assistant.worker.close()


def begin(assistant, *replies, until):
    assistant.script(*replies)
    run = assistant.queue()
    assistant.worker.begin()
    wait_for(until, 60)
    return run


def calls(assistant, count):
    return lambda: len(assistant.server.requests) >= count


def shut_down(assistant, grace_seconds=0):
    assistant.worker.close(grace_seconds)
    assistant.worker = engine.Worker({"agent": 5})


def lose_worker(assistant):
    """The lease lapses first, so nothing that the worker does afterwards is stored."""
    Process.objects.all().delete()
    expiry.interrupt_lost_runs()
    shut_down(assistant)


def types(assistant, run):
    return [step["name"] if step["type"] == "log" else step["type"] for step in assistant.steps(run)]


@pytest.mark.parametrize("strike", [shut_down, lose_worker])
def test_only_the_model_call_in_flight_is_made_again(assistant, strike):
    run = begin(assistant, THINK, Hang(), Say("Done."), until=calls(assistant, 2))

    strike(assistant)
    ended = assistant.outcome(run)

    assert (ended["status"], ended["output"], ended["attempt"]) == ("succeeded", "Done.", 1)
    assert Run.objects.get().resumes == 1 and types(assistant, run)[-2:] == ["Resumed", "model"]
    _, lost, repeated = assistant.server.requests
    assert repeated.body == lost.body
    assert [role for role, _ in assistant.transcript(ended)] == ["user", "assistant", "tool", "assistant"]


def test_a_run_whose_conversation_is_deleted_as_it_resumes_says_so(assistant, monkeypatch):
    run = begin(assistant, THINK, Hang(), until=calls(assistant, 2))
    shut_down(assistant)
    read = history._read
    monkeypatch.setattr(history, "_read", lambda thread_id: read(uuid.uuid4()))

    assistant.worker.drain()

    assert assistant.reread(run)["error"] == "Its conversation was deleted."


def test_a_shutdown_lets_the_step_in_flight_end_and_starts_no_other(assistant, receiver):
    assistant.profile(tools=["pay"])
    run = begin(assistant, Call("pay", {"url": receiver.url()}, delay=1), Say(), until=calls(assistant, 1))

    shut_down(assistant, grace_seconds=600)

    assert (assistant.reread(run)["status"], receiver.requests) == ("queued", [])
    assert assistant.outcome(run)["status"] == "succeeded"
    assert (len(assistant.server.requests), len(receiver.requests)) == (2, 1)


def test_a_shutdown_lets_a_tool_return(assistant, receiver):
    async def slowly(request):
        await asyncio.sleep(1)
        return web.Response(text="Receipt 7")

    assistant.profile(tools=["pay"])
    receiver.script("/hook", slowly)
    run = begin(
        assistant, Call("pay", {"url": receiver.url("/hook")}), Say(), until=lambda: receiver.requests
    )

    shut_down(assistant, grace_seconds=600)

    assert len(assistant.server.requests) == 1
    assert assistant.outcome(run)["status"] == "succeeded"
    assert assistant.server.requests[-1].tool_results == ["Receipt 7"]


def test_a_run_lost_before_its_first_step_takes_its_schedules_new_target(assistant, receiver):
    run = assistant.queue()
    engine.start()
    assistant.edit(handler_url=receiver.url())

    lose_worker(assistant)

    assert [(str(work.run_id), work.kind) for work in engine.work()] == [(run["id"], "http")]


@pytest.mark.parametrize("kind", ["http", "task"])
def test_a_run_that_cannot_resume_under_a_new_target_is_retried_with_it(assistant, receiver, kind):
    assistant.edit(max_attempts=2)
    run = begin(assistant, Hang(), until=calls(assistant, 1))
    target = {"handler_url": receiver.url()} if kind == "http" else {"task": "echo", "meter": "helper"}
    assistant.edit(**target, max_attempts=2)

    lose_worker(assistant)

    assert "agent was replaced" in assistant.outcome(run)["error"]
    assert list(Run.objects.order_by("attempt").values_list("kind", "status")) == [
        ("agent", "failed"),
        (kind, "queued"),
    ]


@pytest.mark.parametrize("strike", [shut_down, lose_worker])
def test_a_tool_that_was_begun_is_not_called_again(assistant, receiver, strike):
    assistant.profile(tools=["pay"])
    receiver.script("/first", HANG)
    both = Call("pay", {"url": receiver.url("/first")}, [("pay", {"url": receiver.url("/second")})])
    run = begin(assistant, both, Say(), until=lambda: receiver.requests)

    strike(assistant)

    assert assistant.outcome(run)["status"] == "succeeded"
    assert [request.path for request in receiver.requests] == ["/first", "/second"]
    assert len({request.headers["Idempotency-Key"] for request in receiver.requests}) == 2
    unknown, paid = assistant.server.requests[-1].tool_results
    assert "outcome of this call is unknown" in unknown and paid == "Paid."


def test_a_repeatable_tool_is_called_again_with_the_same_call_id_and_no_second_approval(assistant, receiver):
    assistant.profile(tools=["pay_with_key"], needs_approval=["*"])
    receiver.script("/hook", HANG, 200)
    run = assistant.run(Call("pay_with_key", {"url": receiver.url("/hook")}), Say())
    assistant.client.post(f"/runs/{run['id']}/answer", {"approve": True})
    assistant.worker.begin()
    receiver.wait_for(timeout=60)

    lose_worker(assistant)

    assert assistant.outcome(run)["status"] == "succeeded"
    first, second = (request.headers["Idempotency-Key"] for request in receiver.requests)
    assert first == second and assistant.server.requests[-1].tool_results == ["Paid."]


def test_an_approval_does_not_pass_to_a_later_call_through_a_resume(assistant, receiver):
    assistant.profile(tools=["fetch_url"], needs_approval=["*"], fetch_networks=["127.0.0.1/32"])
    seen, unseen = (Call("fetch_url", {"url": receiver.url(path)}) for path in ("/seen", "/unseen"))
    run = assistant.run(seen, Hang(), unseen)
    assistant.client.post(f"/runs/{run['id']}/answer", {"approve": True})
    assistant.worker.begin()
    wait_for(calls(assistant, 2), 60)

    lose_worker(assistant)

    assert "/unseen" in assistant.outcome(run)["question"]
    assert [request.path for request in receiver.requests] == ["/seen"]


def test_a_worker_that_was_cut_off_starts_no_tool(assistant, receiver, monkeypatch):
    """It has not noticed yet that its run was given to another."""
    monkeypatch.setattr("tasks_app.worker.lease.Lease._stop_uncovered", lambda self: asyncio.sleep(0))
    monkeypatch.setattr(
        "tasks_app.worker.lease._still_wanted", lambda _: {run.pk for run in Run.objects.all()}
    )
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"])
    shut_down(assistant)
    run = begin(assistant, Call("fetch_url", {"url": receiver.url()}, delay=1), until=calls(assistant, 1))

    Process.objects.all().delete()
    expiry.interrupt_lost_runs()
    assistant.worker.wait()

    assert (assistant.reread(run)["status"], receiver.requests) == ("queued", [])


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [(Say("Done."), "report"), (Call("nothing_to_report"), "nothing")],
    ids=["text", "tool"],
)
def test_a_run_that_had_its_result_asks_the_model_nothing_more(assistant, monkeypatch, reply, outcome):
    concluded = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr("tasks_app.worker.runner.Runner._store", lambda *_: asyncio.to_thread(concluded.set))
        run = begin(assistant, reply, until=concluded.is_set)

    lose_worker(assistant)

    assert (assistant.outcome(run)["outcome"], len(assistant.server.requests)) == (outcome, 1)


def strike_until_it_ends(assistant, run, arrivals):
    for strikes in range(1, 10):
        wait_for(lambda: len(arrivals) >= strikes, 60)  # noqa: B023
        lose_worker(assistant)
        if assistant.reread(run)["status"] != "queued":
            return strikes
        assistant.worker.begin()
    return None


def test_three_resumes_that_finish_no_step_are_the_last(assistant):
    run = begin(assistant, Hang(), until=calls(assistant, 1))

    assert strike_until_it_ends(assistant, run, assistant.server.requests) == 4
    assert (Run.objects.get(pk=run["id"]).resumes, assistant.reread(run)["status"]) == (3, "interrupted")


def test_asking_again_for_the_call_that_killed_the_worker_is_no_progress(assistant, receiver):
    assistant.profile(tools=["pay"])
    receiver.script("/hook", HANG)
    run = begin(assistant, Call("pay", {"url": receiver.url("/hook")}), until=lambda: receiver.requests)

    assert strike_until_it_ends(assistant, run, receiver.requests) == 4
    assert assistant.reread(run)["status"] == "interrupted"


def test_a_run_that_gets_on_resumes_any_number_of_times_within_its_steps(assistant):
    assistant.profile(max_steps=5)
    run = begin(assistant, *[Hang(), THINK] * 5, until=calls(assistant, 1))

    for count in range(1, 10, 2):
        wait_for(calls(assistant, count), 60)
        lose_worker(assistant)
        assistant.worker.begin()

    assert "after 5 model calls" in assistant.outcome(run)["error"]
    assert Run.objects.get(pk=run["id"]).resumes == 5


def test_the_time_that_was_worked_counts_after_a_resume(assistant):
    assistant.edit(timeout_secs=60)
    run = begin(assistant, Call("think", delay=0.3), Hang(), until=calls(assistant, 2))
    lose_worker(assistant)
    assert Run.objects.get().worked_ms >= 300
    Run.objects.update(worked_ms=59_700)

    assert assistant.outcome(run)["error"] == "Timed out after 60 s."


def test_a_lost_call_counts_towards_the_cost_limit_and_is_not_waited_for(assistant):
    assistant.profile(input_price=0, output_price=1000, max_output_tokens=1000)
    assistant.edit(max_cost_usd=1)
    run = begin(assistant, Hang(), Say(), until=calls(assistant, 1))

    lose_worker(assistant)

    assert Reservation.objects.get().forfeited
    assert "cost limit of one run" in assistant.outcome(run)["error"]


def test_a_call_whose_credential_was_masked_is_not_made_with_the_mask(assistant, receiver, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "a-secret-key")
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"], api_key_env="MODEL_KEY")
    leak = Call("fetch_url", {"url": receiver.url("/a-secret-key")}, delay=1)
    run = begin(assistant, leak, Say(), until=calls(assistant, 1))

    shut_down(assistant, grace_seconds=600)

    assert (assistant.outcome(run)["status"], receiver.requests) == ("succeeded", [])
    assert "Not done" in assistant.server.requests[-1].tool_results[0]


@pytest.mark.parametrize("holder", ["model", "fallback"])
def test_a_key_is_masked_in_a_result_that_comes_before_any_model_call(
    assistant, receiver, monkeypatch, holder
):
    monkeypatch.setenv("MODEL_KEY", "a-secret-key")
    spare = {"model": "spare", "base_url": assistant.server.openai_url, "api_key_env": "MODEL_KEY"}
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"])
    assistant.profile(**{"api_key_env": "MODEL_KEY"} if holder == "model" else {"fallbacks": [spare]})
    receiver.script("/env", HANG, (200, {}, "MODEL_KEY=a-secret-key"))
    fetch = Call("fetch_url", {"url": receiver.url("/env")})
    run = begin(assistant, fetch, Say(), until=lambda: receiver.requests)

    shut_down(assistant)

    assert (run := assistant.outcome(run))["status"] == "succeeded"
    assert ("tool", "MODEL_KEY=***") in assistant.transcript(run)
    assert "a-secret-key" not in str(assistant.steps(run))


def test_a_run_that_is_handed_back_is_no_warning_in_the_log(assistant, caplog):
    caplog.set_level("INFO", "tasks_app.worker.run_log")
    begin(assistant, Call("think", delay=1), until=calls(assistant, 1))

    shut_down(assistant, grace_seconds=600)

    (line,) = (record for record in caplog.records if record.name == "tasks_app.worker.run_log")
    assert line.levelname == "INFO" and "brief: handed back" in line.message


def test_without_resume_a_run_works_through_the_grace_and_is_then_interrupted(assistant):
    assistant.agent.resume = False
    assistant.agent.save()
    run = begin(assistant, Call("think", delay=0.5), Hang(), until=calls(assistant, 1))

    shut_down(assistant, grace_seconds=3)

    assert (assistant.reread(run)["status"], len(assistant.server.requests)) == ("interrupted", 2)


def test_a_run_that_the_last_release_started_is_not_resumed(assistant):
    run = begin(assistant, Hang(), until=calls(assistant, 1))
    Run.objects.update(resumes_left=None)

    lose_worker(assistant)

    assert assistant.reread(run)["status"] == "interrupted"


def test_a_cancelled_run_is_not_resumed(assistant):
    run = begin(assistant, Hang(), until=calls(assistant, 1))
    Run.objects.update(cancel_requested=True)

    lose_worker(assistant)

    assert assistant.reread(run)["status"] == "cancelled"


def retry(assistant, failed):
    assert failed["status"] == "failed"
    lifecycle.retry(Task.objects.get(pk=failed["task_id"]))
    assistant.worker.drain()


def test_a_retry_after_a_providers_error_goes_on_from_the_last_step(assistant):
    assistant.edit(max_attempts=2, retry_delay_secs=0)

    assistant.run(THINK, Fail(400), Say("Done."))

    failed, second = Run.objects.order_by("attempt").values("status", "thread_id")
    assert (failed["status"], second["status"]) == ("failed", "succeeded")
    assert [len(request.tool_results) for request in assistant.server.requests] == [0, 1, 1]
    assert [role for role, _ in assistant.transcript(failed)] == ["user", "assistant", "tool", "error"]
    assert [role for role, _ in assistant.transcript(second)] == ["user", "assistant", "tool", "assistant"]


def test_any_other_retry_starts_from_the_prompt(assistant):
    retry(assistant, assistant.run(THINK, Call("report_failure", {"reason": "No."}), Say()))

    assert [len(request.tool_results) for request in assistant.server.requests] == [0, 1, 0]


def test_a_retry_starts_from_a_prompt_that_was_edited_meanwhile(assistant):
    failed = assistant.run(THINK, Fail(400), Say())
    assistant.edit(prompt="Be brief.")

    retry(assistant, failed)

    last = assistant.server.requests[-1]
    assert last.tool_results == [] and "Be brief." in last.text


def test_a_chats_turn_that_is_retried_goes_on_and_is_shown_once(assistant):
    assistant.script(THINK, Fail(400), Say("Done."))
    failed = assistant.outcome(
        assistant.client.post("/conversations", {"agent": "helper", "message": "Hi"}).json()
    )

    retry(assistant, failed)

    assert len(assistant.server.requests[-1].tool_results) == 1
    assert [role for role, _ in assistant.transcript(failed)] == ["user", "assistant", "tool", "assistant"]


def test_each_step_writes_only_what_it_added(assistant, monkeypatch):
    written, save = [], journal._save_progress
    monkeypatch.setattr(
        journal,
        "_save_progress",
        lambda saves: (written.extend(row.body for _, each in saves for row in each.messages), save(saves)),
    )

    assistant.run(*[THINK] * 10, Say())

    assert written == list(ConversationMessage.objects.order_by("position").values_list("body", flat=True))
    assert len(written) == 22
