"""Runs of ten payments, each held at another point of its fifth, share one signal to their worker.

The provider and the payee do the counting, from outside.
"""

import json
import signal
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.faults.hold_points import DRAINING, Plan
from tests.faults.steps import Gate
from tests.support.deployment import Embedded
from tests.support.ledger import rows
from tests.support.servers.model_server import Call, Say
from tests.support.servers.services import free_port
from tests.support.waiting import wait_for

PAYMENTS = 10
STRUCK = 5
MODULES = "tests.support.handlers,tests.faults.hold_points"


class Case(NamedTuple):
    point: str
    tool: str
    # How many model calls have been answered, and how many calls and payments made, when it is held.
    held_at: tuple[int, int, int]
    # After a kill: how often the fifth model call and the fifth payment were made in all.
    calls: int = 1
    payments: int = 1
    is_unknown: bool = False


CASES = [
    Case("before the model", "pay", (4, 4, 4)),
    Case("during the model", "pay", (4, 5, 4), calls=2),
    Case("after the model", "pay", (4, 5, 4), calls=2),
    Case("before the tool", "pay", (5, 5, 4)),
    Case("at the tool's start", "pay", (5, 5, 4), payments=0, is_unknown=True),
    Case("during the tool", "pay", (5, 5, 5), is_unknown=True),
    Case("after the tool", "pay", (5, 5, 5), is_unknown=True),
    Case("before the result", "pay", (11, 11, 10)),
    Case("during the tool", "charge", (5, 5, 5), is_unknown=True),
    # These two say that they may be called again.
    Case("during the tool", "pay_with_key", (5, 5, 5), payments=2),
    Case("during the tool", "set_paid", (5, 5, 5), payments=2),
]


class Payer:
    """One run, and what the outside has seen of it."""

    def __init__(self, name, case, horus, model_server, receiver, gate):
        self.name, self.case = name, case
        self._horus, self._model_server, self._receiver = horus, model_server, receiver
        self._hold = f"/{name}/{STRUCK if case.point == 'during the tool' else 'hold'}"
        receiver.script(self._hold, gate)
        plan = Plan(name, case.tool, case.point, case.held_at[0], receiver.url(self._hold))
        task = {"agent": "payer", "prompt": json.dumps(plan), "timeout_secs": 600}
        self._task = horus.api("POST", "/tasks", task)
        self._id = self._task["runs"][0]["id"]

    @property
    def run(self):
        (run,) = self._horus.api("GET", f"/tasks/{self._task['task_id']}")["runs"]
        assert (run["id"], run["attempt"]) == (self._id, 1)
        return run

    @property
    def requests(self):
        return [request for request in self._model_server.requests if Plan.of(request.text).name == self.name]

    @property
    def calls(self):
        """How often each model call was made."""
        made = [len(request.tool_results) for request in self.requests]
        return [made.count(number) for number in range(PAYMENTS + 1)]

    @property
    def payments(self):
        return [len(self._receiver.at(f"/{self.name}/{number}")) for number in range(1, PAYMENTS + 1)]

    @property
    def is_held(self):
        if self.case.point == "during the model":
            return self.calls[STRUCK - 1] > 0
        return bool(self._receiver.at(self._hold))

    def assert_finished(self, calls=1, payments=1, is_unknown=False):
        assert (self.run["status"], self.run["output"]) == ("succeeded", "All paid."), (self.case, self.run)
        assert self.calls == but_the_struck(1, calls, PAYMENTS + 1), self.case
        assert self.payments == but_the_struck(1, payments, PAYMENTS), self.case
        told = ["unknown" if "is unknown" in text else text for text in self.requests[-1].tool_results]
        assert told == but_the_struck("Paid.", "unknown" if is_unknown else "Paid.", PAYMENTS), self.case
        if self.case.tool == "pay_with_key":
            made = [each for each in self._receiver.requests if each.path.startswith(f"/{self.name}/")]
            keys = {(each.path, each.headers["Idempotency-Key"]) for each in made}
            assert len(keys) == len({key for _, key in keys}) == PAYMENTS


def but_the_struck(usual, struck, length):
    return [struck if number == STRUCK else usual for number in range(1, length + 1)]


def start_worker(horus, **variables):
    # Four of the runs hold a process while they are held.
    variables |= {"HORUS_TASK_MODULES": MODULES, "HORUS_TASK_CONCURRENCY": "5"}
    return horus.serve(**variables) if isinstance(horus, Embedded) else horus.start("worker", **variables)[0]


def define(horus, model_server, *options):
    model = ("--model", "tiny", "--base-url", model_server.openai_url)
    horus.horus("agent", "create", "payer", *model, *options, HORUS_TASK_MODULES=MODULES)


def cut_leases_short(horus):
    rows(horus, "UPDATE tasks_app_process SET expires_at = now() WHERE role = 'worker'")


@pytest.fixture(params=["scaled", "embedded"])
def deployment(request):
    if request.param == "embedded":
        return request.getfixturevalue("embedded")
    horus = request.getfixturevalue("horus")
    horus.start("beat")
    return horus


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
def held(deployment, model_server, receiver, gate):
    """A worker, and its runs, each of which has reached its point."""

    async def reply(request):
        plan, number = Plan.of(request.text), len(request.tool_results) + 1
        if (plan.point, number) == ("during the model", STRUCK):
            await gate(request)
        url = receiver.url(f"/{plan.name}/{number}")
        return Call(plan.tool, {"url": url}) if number <= PAYMENTS else Say("All paid.")

    model_server.script("tiny", reply)
    port = free_port()
    till = deployment.spawn("python", str(Path(__file__).with_name("mcp_till.py")), str(port))
    # A server may complain of a client that was killed, which is no fault of Horus's.
    deployment.processes.remove(till)
    try:
        worker = start_worker(deployment)
        tools = ("--tool", "pay", "--tool", "pay_with_key", "--mcp", f"http://127.0.0.1:{port}/mcp")
        define(deployment, model_server, *tools)
        till.expect("running on")
        payers = [
            Payer(f"run{number}", case, deployment, model_server, receiver, gate)
            for number, case in enumerate(CASES)
        ]
        for payer in payers:
            wait_for(lambda: payer.is_held, 90, lambda: f"{payer.case} {payer.run} {worker.output}")  # noqa: B023
        for payer in payers:
            assert (sum(payer.calls), sum(payer.payments)) == payer.case.held_at[1:], payer.case
        yield worker, payers
    finally:
        till.stop(signal.SIGKILL)


def wait_until_finished(deployment, payers):
    for payer in payers:
        wait_for(lambda: payer.run["finished_at"], 90, lambda: deployment.logs[-3000:])  # noqa: B023


def test_sigterm_repeats_nothing_and_loses_nothing(deployment, held, gate):
    worker, payers = held

    worker.signal(signal.SIGTERM)
    worker.expect(DRAINING)
    gate.open()

    assert worker.wait() == 0
    for payer in payers:
        _, calls, payments = payer.case.held_at
        is_begun = payer.case.point == "at the tool's start"
        assert (sum(payer.calls), sum(payer.payments)) == (calls, payments + is_begun), payer.case
    start_worker(deployment)
    wait_until_finished(deployment, payers)
    for payer in payers:
        payer.assert_finished()
        assert payer.run["usage"]["input_tokens"] == 10 * (PAYMENTS + 1)
    assert "Traceback" not in deployment.logs


def test_sigkill_repeats_no_effect_and_one_model_call_at_most(deployment, held, gate):
    """Scaled out, this waits for the lease to lapse."""
    worker, payers = held

    worker.stop(signal.SIGKILL)
    gate.open()

    start_worker(deployment)
    wait_until_finished(deployment, payers)
    for payer in payers:
        payer.assert_finished(payer.case.calls, payer.case.payments, payer.case.is_unknown)
    assert "Traceback" not in deployment.logs


@pytest.mark.parametrize("deployment", ["scaled"], indirect=True)
def test_a_worker_that_wakes_after_its_runs_went_on_elsewhere_repeats_no_effect(deployment, held, gate):
    """The lease is cut short, so the worker wakes in the belief that the runs are still its own."""
    worker, payers = held
    worker.freeze()
    gate.open()
    cut_leases_short(deployment)
    start_worker(deployment)
    wait_until_finished(deployment, payers)
    threads = [f"/conversations/{payer.run['thread_id']}" for payer in payers]
    transcripts = [deployment.api("GET", thread) for thread in threads]

    worker.thaw()
    worker.expect("lease has lapsed")
    assert worker.stop() == 0

    assert [deployment.api("GET", thread) for thread in threads] == transcripts
    for payer in payers:
        assert payer.run["status"] == "succeeded"
        # A step that was about to be made may still be, but no later one.
        assert payer.calls in [but_the_struck(1, calls, PAYMENTS + 1) for calls in (1, 2)], payer.case
        allowed = {payer.case.payments, max(payer.case.payments, 1)}
        assert payer.payments in [but_the_struck(1, payments, PAYMENTS) for payments in allowed], payer.case


def test_a_run_that_kills_every_worker_ends_as_interrupted(deployment, model_server):
    model_server.script("tiny", Call("kill_the_worker"))
    worker = start_worker(deployment)
    define(deployment, model_server, "--tool", "kill_the_worker")
    prompt = json.dumps(Plan("killer", "kill_the_worker", "nowhere", 0, ""))
    (run,) = deployment.api("POST", "/tasks", {"agent": "payer", "prompt": prompt, "max_attempts": 1})["runs"]
    is_embedded = isinstance(deployment, Embedded)
    command = ("serve", "--port", str(deployment.port)) if is_embedded else ("worker",)

    # Its first start, and three resumes.
    for _ in range(4):
        assert worker.wait() == -signal.SIGKILL
        if not is_embedded:
            cut_leases_short(deployment)
        worker = deployment.spawn("horus", *command, HORUS_TASK_MODULES=MODULES)
    worker.expect("Worker ready")

    wait_for(lambda: deployment.api("GET", f"/runs/{run['id']}")["status"] == "interrupted")
    assert worker.is_alive and len(model_server.requests) == 4
