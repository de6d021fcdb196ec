"""Metered handlers in real processes: whole programs, shared processes and budgets, and retries."""

import asyncio
import sys
from collections import Counter
from decimal import Decimal

import openai
import pytest
from django.db.models import Sum

from horus.accounts.operations import create_account, update_account
from tasks_app.models import RecordedCall, Run, Usage
from tasks_app.targets.handler.child_process import Child
from tests.support import engine
from tests.support.deployment import ROOT
from tests.support.plans import Plan
from tests.support.servers.model_server import Call, Fail, Say
from tests.support.waiting import wait_for
from tests.tasks_app.targets.handler.meter.conftest import KEY
from tests.tasks_app.targets.handler.test_handlers import target

pytestmark = pytest.mark.slow

PROGRAMS = {"with_openai": "openai", "with_anthropic": "anthropic", "with_pydantic_ai": "openai"}


@pytest.mark.parametrize("as_command", [False, True])
@pytest.mark.parametrize(("program", "meter"), PROGRAMS.items())
def test_an_unchanged_program_has_a_transcript_and_a_cost_and_stops_at_its_budget(
    agents, tasks, worker, model_server, monkeypatch, settings, program, meter, as_command
):
    model_server.script(
        "tiny", lambda sent: Say("It is 3.") if sent.tool_results else Call("add", {"a": 1, "b": 2})
    )
    module = f"tests.support.programs.{program}"
    if as_command:
        settings.HORUS_SHELL_HANDLER = True
        monkeypatch.setenv("HORUS_SHELL_HANDLER", "true")
        fields = {"task": "horus.shell", "payload": {"command": f"cd {ROOT} && {sys.executable} -m {module}"}}
    else:
        settings.HORUS_TASK_MODULES = ["tests.support.handlers", module]
        fields = {"task": "python", "payload": f"from {module} import main\nhandle = lambda ctx: main()"}
    id = tasks.add(**fields, meter=meter, max_cost_usd=0.06)
    worker.drain()

    run = tasks.run(id)
    assert (run["status"], run["error"]) == ("failed", "The cost limit of one run, $0.06, is spent.")
    assert (run["usage"]["input_tokens"], run["usage"]["output_tokens"], run["usage"]["cost_usd"]) == (
        40,
        20,
        0.06,
    )
    assert [bool(sent.body.get("stream")) for sent in model_server.requests] == [False, False, True, True]
    messages = tasks.client.get(f"/conversations/{run['thread_id']}").json()["messages"]
    turn = [
        ("user", "What is 1 + 2?"),
        ("assistant", {"a": 1, "b": 2}),
        ("tool", "3"),
        ("assistant", "It is 3."),
    ]
    assert [(each["role"], each["content"] or each["arguments"]) for each in messages] == [
        *turn,
        *turn,
        ("error", run["error"]),
    ]


@pytest.fixture
def asks_with_one_client(agents, settings):
    settings.HORUS_TASK_MODULES = ["tests.support.handlers", "tests.support.programs.with_openai"]


def test_a_hundred_runs_pass_a_shared_budget_by_less_than_one_call(
    asks_with_one_client, shop, worker, model_server
):
    """Eight processes serve them all, each with the client that it made at import."""
    other = create_account({"name": "other", "kind": "operator", "tenant": "elsewhere"})
    update_account(shop, {"daily_budget_usd": 10})
    model_server.script("tiny", Say(input_tokens=100, output_tokens=200, delay=0.05))
    fields = {"cron": "@yearly", "task": "ask-model", "meter": "openai", "max_attempts": 1}
    runs = {"shop": [], "other": []}
    for owner in [*[shop] * 5, other] * 20:
        runs[owner.name].append(Plan(owner, **fields).run_now().pk)
    worker.run_until(lambda: not Run.objects.filter(status__in=Run.UNFINISHED).exists(), 150)

    spent = Usage.objects.filter(owner_id=shop.pk).aggregate(cost=Sum("cost_usd"))["cost"]
    assert 10 <= spent < 10 + Decimal("0.3")
    assert Counter(Run.objects.filter(pk__in=runs["shop"]).values_list("status", flat=True)) == {
        "succeeded": 34,
        "failed": 66,
    }
    charged = Usage.objects.values_list("run_id", "owner_name", "tenant_id")
    succeeded = Run.objects.filter(status="succeeded")
    assert sorted(charged) == sorted(succeeded.values_list("pk", "owner__name", "owner__tenant"))
    assert sorted(sent.text for sent in model_server.requests) == sorted(str(run.pk) for run in succeeded)
    assert set(runs["other"]) <= {run.pk for run in succeeded}
    assert len({run.output for run in succeeded}) <= 8


def show_environment(ctx):
    import os

    ctx.log(ctx.model.api_key)
    is_lent = (os.environ["OPENAI_API_KEY"], os.environ["OPENAI_BASE_URL"]) == (
        ctx.model.api_key,
        ctx.model.base_url,
    )
    # Backwards, so that the masking of what is stored cannot hide a key.
    return {"is_lent": is_lent, "name": ctx.model.name, "values": " ".join(os.environ.values())[::-1]}


def test_the_real_key_is_not_in_the_handlers_environment_and_the_token_not_in_its_trace(
    agents, tasks, worker, monkeypatch, tmp_path
):
    (file := tmp_path / "settings").write_text(f"ANOTHER_NAME={KEY}\n")
    monkeypatch.setenv("HORUS_ENV_FILE", str(file))
    monkeypatch.setenv("ANOTHER_NAME", KEY)
    id = tasks.add(**target(show_environment), meter="openai")
    worker.drain()

    seen = tasks.run(id)["output"]
    assert (seen["is_lent"], seen["name"]) == (True, "tiny")
    assert "tests.support.handlers" in seen["values"][::-1] and KEY not in seen["values"][::-1]
    assert [step["output"] for step in tasks.trace(id)["steps"] if step["type"] == "log"] == ["***"]


def stay(ctx):
    import os
    from concurrent.futures import ThreadPoolExecutor

    os.pool = ThreadPoolExecutor()
    return os.pool.submit(os.getpid).result()


def leave_a_thread(ctx):
    import os
    import threading

    threading.Thread(target=threading.Event().wait, daemon=True).start()
    return os.getpid()


def leave_a_process(ctx):
    import os

    os.system("sleep 60 &")
    return os.getpid()


def leave_work_in_the_pool(ctx):
    import os
    import time

    os.pool.submit(time.sleep, 60)
    return os.getpid()


def leave_a_task(ctx):
    import asyncio
    import os

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    loop.create_task(asyncio.sleep(60))
    loop.run_until_complete(asyncio.sleep(0))
    return os.getpid()


def test_a_process_that_could_call_for_an_ended_run_serves_no_other(agents, tasks, worker):
    pids = []
    for handler in (stay, leave_work_in_the_pool, leave_a_thread, leave_a_task, leave_a_process, stay):
        id = tasks.add(**target(handler), meter="openai")
        worker.drain()
        pids.append(tasks.run(id)["output"])

    assert pids[0] == pids[1] and len(set(pids)) == 5


def ask_together(ctx):
    import asyncio
    import os

    from openai import AsyncOpenAI

    # As if it were made at import.
    os.client = getattr(os, "client", None) or AsyncOpenAI(max_retries=0)

    async def ask(text):
        await os.client.responses.create(model="tiny", input=text)

    async def ask_all():
        await asyncio.gather(*map(ask, "abc"))
        return os.getpid()

    return ask_all()


def test_a_shutdown_costs_the_attempt_of_a_process_that_has_called_the_model_as_it_boots(
    agents, tasks, worker, model_server, monkeypatch
):
    answers = []

    async def call_and_hang(interpreter, environment):
        meter = {"base_url": environment["OPENAI_BASE_URL"], "api_key": environment["OPENAI_API_KEY"]}
        async with openai.AsyncOpenAI(**meter) as client:
            messages = [{"role": "user", "content": "Hello"}]
            answers.append(await client.chat.completions.create(model="tiny", messages=messages))
        await asyncio.Event().wait()

    model_server.script("tiny", Say("Hi."))
    monkeypatch.setattr(Child, "spawn", call_and_hang)
    tasks.add(task="echo", meter="openai", max_attempts=1)
    worker.begin()
    wait_for(lambda: answers)

    worker.close()

    assert (Run.objects.get().status, Usage.objects.count()) == ("interrupted", 1)


def test_an_async_client_serves_run_after_run(agents, tasks, worker, model_server):
    runs = []
    for _ in range(2):
        id = tasks.add(**target(ask_together), meter="openai", max_attempts=1)
        worker.drain()
        runs.append(tasks.run(id))

    assert [(run["error"], run["usage"]["input_tokens"]) for run in runs] == [(None, 30)] * 2
    assert runs[0]["output"] == runs[1]["output"] and len(model_server.requests) == 6


def die_after_five(ctx):
    import os

    from openai import OpenAI

    client, answers = OpenAI(), []
    for number in range(7):
        if (ctx.attempt, number) == (1, 5):
            if ctx.schedule == "raises":
                raise ValueError("That answer is of no use.")
            os.kill(os.getpid(), 9)
        text = f"Again, {number}" if (ctx.schedule, ctx.attempt, number) == ("differs", 2, 2) else str(number)
        if number % 2:
            with client.responses.stream(model="tiny", input=text) as stream:
                answers.append(stream.get_final_response().output_text)
        else:
            answers.append(client.responses.create(model="tiny", input=text).output_text)
    return answers


@pytest.mark.parametrize(
    ("name", "answers"),
    [
        ("dies", [1, 2, 3, 4, 5, 6, 7]),
        ("differs", [1, 2, 6, 7, 8, 9, 10]),
        ("raises", [6, 7, 8, 9, 10, 11, 12]),
    ],
)
def test_a_retry_after_a_crash_is_answered_from_the_record_while_it_asks_the_same(
    agents, operator, worker, model_server, name, answers
):
    model_server.script("tiny", lambda sent: Say(str(len(model_server.requests))))
    plan = Plan(operator, name=name, **target(die_after_five), meter="openai", retry_delay_secs=0)
    plan.run_now()
    worker.drain()

    first, retry = plan.runs
    assert (first.status, retry.output) == ("failed", list(map(str, answers)))
    paid = [Usage.objects.filter(run_id=run.pk).count() for run in (first, retry)]
    assert paid == [5, answers[-1] - 5] and len(model_server.requests) == answers[-1]
    replayed = [step for step in retry.steps.filter(type="model") if step.output.get("replayed")]
    assert len(replayed) == 12 - answers[-1]
    assert not RecordedCall.objects.exists()


UNEVEN_COMMAND = """
import os, sys, urllib.request
from contextlib import suppress

is_retry = os.path.exists(sys.argv[1])
open(sys.argv[1], "w")
for model in ("broken", "two", "one") if is_retry else ("broken", "one", "two"):
    body, key = b'{"model": "%s", "messages": []}' % model.encode(), os.environ["OPENAI_API_KEY"]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with suppress(OSError):
        urllib.request.urlopen(urllib.request.Request(url, body, {"Authorization": f"Bearer {key}"}))
if not is_retry:
    os.kill(os.getpid(), 9)
"""


def test_a_killed_command_is_replayed_though_a_call_failed_and_others_changed_places(
    agents, tasks, worker, model_server, monkeypatch, settings, tmp_path
):
    settings.HORUS_SHELL_HANDLER = True
    monkeypatch.setenv("HORUS_SHELL_HANDLER", "true")
    model_server.script("broken", Fail(400))
    payload = {"command": f"{sys.executable} - {tmp_path}/tried; exit $?", "stdin": UNEVEN_COMMAND}
    id = tasks.add(task="horus.shell", payload=payload, meter="openai", max_attempts=2, retry_delay_secs=0)
    worker.drain()

    assert sorted(Run.objects.filter(task=id).values_list("status", flat=True)) == ["failed", "succeeded"]
    assert [sent.model for sent in model_server.requests] == ["broken", "one", "two", "broken"]


def test_a_slot_whose_budget_is_spent_is_skipped_but_a_plain_handlers_is_not(agents, shop, worker, time):
    update_account(shop, {"daily_budget_usd": 0})
    metered, plain = (Plan(shop, cron="@hourly", task="echo", meter=meter) for meter in ("openai", None))
    time.advance(hours=1)
    engine.tick()
    worker.drain()

    assert (metered.tasks.get().reason, plain.statuses) == ("budget", ["succeeded"])
