"""A result reaches only its own run, and a worn process is replaced."""

import asyncio
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from horus.core.process_tuning import allow_open_files
from tasks_app.targets.handler import interpreters
from tasks_app.targets.handler.child_process import Child
from tasks_app.targets.handler.interpreters import Crashed
from tests.tasks_app.targets.handler.test_handlers import target


@pytest.fixture
def run(tasks, worker):
    def run(function):
        id = tasks.add(**target(function), timeout_secs=20)
        worker.drain()
        logs = [step["output"] for step in tasks.trace(id)["steps"] if step["type"] == "log"]
        return tasks.run(id) | {"logs": logs}

    return run


def identify(ctx):
    return {"run": ctx.run_id, "pid": __import__("os").getpid()}


def test_a_fork_logs_but_never_answers_however_it_ends(run):
    def fork(ctx):
        import multiprocessing
        import os
        import sys

        codes = []
        for ending in (sys.exit, lambda: sys.exit(3), lambda: 1 / 0, lambda: "the fork's result"):
            if not (pid := os.fork()):
                ctx.log("from a fork")
                return ending()
            codes.append(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        process = multiprocessing.get_context("fork").Process(target=ctx.log, args=["from a process"])
        process.start()
        process.join()
        ctx.log("from the handler")
        return [*codes, process.exitcode]

    async def fork_on_a_loop(ctx):
        import os

        return os.waitpid(pid, 0)[1] if (pid := os.fork()) else "the fork's result"

    def write_from_a_fork(ctx):
        import os
        import sys

        if pid := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return os.write(int(sys.argv[1]), b"{}\n")

    pid = run(identify)["output"]["pid"]
    forked = run(fork)

    assert forked["output"] == [0, 3, 1, 0, 0]
    assert forked["logs"] == [*["from a fork"] * 4, "from a process", "from the handler"]
    assert run(fork_on_a_loop)["output"] == 0
    assert run(write_from_a_fork)["output"] == 1
    later = run(identify)
    assert later["output"] == {"run": later["id"], "pid": pid}


@pytest.mark.slow
def test_a_process_is_replaced_after_damage_and_after_its_runs(run, settings):
    def close_stdout(ctx):
        __import__("sys").stdout.close()
        return __import__("os").getpid()

    def leave_a_transaction_open(ctx):
        from django.db import transaction

        transaction.atomic().__enter__()
        print("stdout works")
        return __import__("os").getpid()

    settings.HORUS_TASK_MAX_RUNS = 2
    damaged = [run(close_stdout)["output"], run(leave_a_transaction_open)["output"]]
    first, second, third = (run(identify)["output"]["pid"] for _ in range(3))

    assert None not in damaged
    assert first == second
    assert len({*damaged, first, third}) == 4


# The real channel without Django, so that it starts at once. Each request holds the code to run.
BARE_PROCESS = """
import os, signal, sys, tempfile, threading
from horus.sdk import protocol
from horus.sdk.channel import Channel

def say(line):
    os.write(int(sys.argv[1]), line if isinstance(line, bytes) else protocol.encode(line))

def perform(request, send):
    log = lambda line: send({"log": line})
    exec(request["payload"], globals(), locals())
    return {"output": "django" in sys.modules}

kept = []
say({"protocol": protocol.VERSION})
os.read(int(sys.argv[1]), 2**20)
Channel(int(sys.argv[1])).serve(perform)
"""


@pytest.fixture
def converse(monkeypatch):
    """Runs each piece of code in one process. Returns the answers, the log, and the process's wear."""

    async def converse(codes, until_killed):
        child, log = await Child.spawn(interpreters.own()), []
        try:
            async with asyncio.timeout(30):
                answers = [await child.call("mine", {"payload": c, "seconds": 30}, log.append) for c in codes]
                while until_killed and child.is_alive:
                    await asyncio.sleep(0.01)
            return answers, [note["log"] for note in log], child.reason_to_replace()
        finally:
            await child.kill()

    def start(*codes, until_killed=False, program=BARE_PROCESS):
        monkeypatch.setattr(interpreters, "_PROGRAM", program)
        return asyncio.run(converse(codes, until_killed))

    return start


def test_an_answer_names_its_run_and_call_and_a_late_log_is_dropped(converse):
    answers, log, wear = converse("log('first'); kept.append(log)", "kept[0]('late'); os.chdir('/')")

    assert answers == [{"run": "mine", "call": call, "output": False} for call in (1, 2)]
    assert (log, wear) == (["first"], None)


FORKS_THAT_LOG = """
pids = []
for letter in "aé😀":
    if not (pid := os.fork()):
        kept[0]("for an earlier call")
        for _ in range(20):
            log(letter * 40_000)
        os._exit(0)
    pids.append(pid)
for pid in pids:
    os.waitpid(pid, 0)
"""


def test_the_lines_of_forks_arrive_whole_and_only_in_their_own_call(converse):
    _, log, wear = converse("kept.append(log)", FORKS_THAT_LOG)

    assert (Counter(log), wear) == ({letter * 40_000: 20 for letter in "aé😀"}, None)


@pytest.mark.parametrize(
    "message",
    [
        {"run": "theirs", "call": 2, "output": 1},
        {"run": "theirs", "call": 2, "log": "line"},
        {"run": "mine", "call": 1, "output": 1},
        {"run": "mine", "call": 2},
        {"output": 1},
        b"[]\n",
        b"\xff not JSON\n",
    ],
    ids=str,
)
def test_a_message_out_of_turn_fails_the_call(converse, message):
    with pytest.raises(Crashed, match="out of turn"):
        converse("", f"say({message!r})")


def test_a_process_that_answers_twice_is_killed_while_idle(converse):
    answers, _, _ = converse("say({'run': 'mine', 'call': 1, 'output': 'early'})", until_killed=True)

    assert [answer["output"] for answer in answers] == ["early"]


def test_another_version_of_the_protocol_is_refused(converse):
    with pytest.raises(Crashed, match=r"too new .* speaks protocol 99, and the worker 4"):
        converse(program=BARE_PROCESS.replace("kept = []", "protocol.VERSION = 99"))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("kept.append(b'x' * 30 * 2**20)", "grown by 3"),
        ("for _ in range(201): os.dup(0)", "files open"),
        ("for _ in range(201): threading.Timer(60, print).start()", "threads"),
        ("os.close(1)", "stdout"),
        ("sys.stdout = None", "stdout"),
        ("sys.stderr = open(os.devnull, 'w')", "stderr"),
        ("os.dup2(os.pipe()[1], 2)", "stderr"),
        ("sys.stdin.close()", "stdin"),
        ("with tempfile.TemporaryDirectory() as folder: os.chdir(folder)", "working directory"),
        ("signal.signal(signal.SIGALRM, signal.SIG_IGN)", "SIGALRM"),
        ("signal.signal(signal.SIGCHLD, signal.SIG_IGN)", "SIGCHLD"),
    ],
)
def test_wear_is_named(converse, settings, code, cause):
    settings.HORUS_TASK_MAX_GROWTH_MB = 20

    assert cause in converse(code)[2]


def test_the_processs_side_needs_only_the_standard_library():
    subprocess.run([sys.executable, "-S", "-c", "import horus.sdk.main"], check=True)


def test_a_worker_with_over_a_thousand_open_files_can_start_a_process(api, operator, worker):
    allow_open_files(2048)
    with ExitStack() as files:
        for _ in range(1024):
            files.enter_context(Path("/dev/null").open())
        task = api(operator).post("/tasks", {"task": "echo", "payload": "Hi", "max_attempts": 1}).json()
        worker.drain()
    assert api(operator).get(f"/tasks/{task['task_id']}").json()["runs"][0]["output"] == "Hi"
