"""Runs a metered handler in a process whose token leads to that run, for as long as it lasts."""

import asyncio
import os
import secrets
from typing import NamedTuple

from django.conf import settings

from horus.sdk.context import Model
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.model_calls.providers.clients import NoKey, key_for
from tasks_app.model_calls.providers.failures import Failed
from tasks_app.model_calls.waiting import NotAdmitted
from tasks_app.spending.budgets import Spent
from tasks_app.spending.endpoints import endpoints_of, why_not_meterable
from tasks_app.targets.handler.built_in import shell_env
from tasks_app.targets.handler.meter.metered_run import MeteredRun
from tasks_app.targets.handler.meter.server import Server
from tasks_app.targets.handler.meter.upstream import Upstreams
from tasks_app.targets.handler.processes import HandlerProcesses, result_of

# With any of these, an SDK would go round the meter.
_SDK_VARIABLES = (
    *("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_CUSTOM_HEADERS"),
    *("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
)


class _Process(NamedTuple):
    """SDKs read their key once, perhaps at import, so a process keeps its token from run to run."""

    # The protocol, and the real key that its environment lacks.
    made_for: tuple[str, str]
    token: str
    children: HandlerProcesses


class Meter:
    def __init__(self, unmetered: HandlerProcesses) -> None:
        self._unmetered = unmetered
        self._server = Server()
        self._upstreams = Upstreams()
        self._idle: list[_Process] = []

    async def execute(self, execution: Execution) -> Result:
        agent = execution.work.job.agent
        assert agent is not None
        endpoint = endpoints_of(agent)[0]
        if fault := why_not_meterable(endpoint):
            return Result.failure(fault, retryable=False)
        try:
            with execution.not_working():
                await self._server.start()
                key = await key_for(execution, endpoint.key_variable, endpoint.api_key_secret)
                run = MeteredRun(execution, agent, await self._upstreams.of(endpoint, key))
            await run.begin()
            return await self._call(execution, run)
        except NotAdmitted as refusal:
            return refusal.result
        except Spent as spent:
            return spent.failure
        except (NoKey, Failed) as failure:
            return Result.failure(f"{endpoint.model}: {failure}")

    async def _call(self, execution: Execution, run: MeteredRun) -> Result:
        job, upstream = execution.work.job, run.upstream
        # A tenant's key is in no environment, so it needs no process of its own.
        withheld = "" if upstream.endpoint.api_key_secret else upstream.key
        made_for = upstream.protocol, withheld
        # A command inherits nothing, so it can have a token that no later run shares.
        is_command = job.handler == shell_env.HANDLER
        process = None if is_command else self._take_idle(made_for)
        token = process.token if process else f"horus-{secrets.token_urlsafe()}"
        model = Model(
            upstream.endpoint.name, self._server.url_for(upstream.protocol), token, upstream.protocol
        )
        if not (process or is_command):
            process = _Process(made_for, token, HandlerProcesses(_environment(model, withheld)))
        execution.secrets.append(token)
        self._server.runs[token] = run
        try:
            children = process.children if process else self._unmetered
            answer = await children.call_traced(execution, job.handler, job.payload, model)
        finally:
            del self._server.runs[token]
            if process and process.children.has_idle:
                self._idle.append(process)
            await run.end_calls()
        if len(self._idle) > settings.HORUS_CONCURRENCY["task"]:
            await self._idle.pop(0).children.close()
        if "crashed" not in answer:
            # The handler may have failed because of what it was told, so a retry must ask afresh.
            await run.replay.forget()
        return run.failure or result_of(answer)

    def _take_idle(self, made_for: tuple[str, str]) -> _Process | None:
        process = next((each for each in reversed(self._idle) if each.made_for == made_for), None)
        if process:
            self._idle.remove(process)
        return process

    async def close(self) -> None:
        await asyncio.gather(*(process.children.close() for process in self._idle))
        await self._server.close()
        await self._upstreams.close()


def _environment(model: Model, key: str) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _SDK_VARIABLES and not (key and value.strip() == key)
    }
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    # The settings file is already in these variables, and reading it again would bring the key back.
    return kept | model.variables | {"HORUS_ENV_FILE": os.devnull, "no_proxy": direct, "NO_PROXY": direct}
