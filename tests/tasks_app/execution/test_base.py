import asyncio
import contextlib
from types import SimpleNamespace

from tasks_app.execution.base import Execution
from tasks_app.models import Run
from tests.support.plans import Plan
from tests.support.servers.receiver import HANG


def test_work_that_swallows_a_cancel_is_still_stopped(monkeypatch):
    monkeypatch.setattr("tasks_app.execution.base.INSIST_SECONDS", 0.01)

    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    async def run():
        execution = Execution(
            SimpleNamespace(worked_ms=0, job=SimpleNamespace(timeout_secs=0.01)), None, None, None
        )
        return await execution.within_limits(stubborn()), asyncio.current_task().cancelling()

    result, cancels_left = asyncio.run(run())
    assert (result.error, cancels_left) == ("Timed out after 0.01 s.", 0)


def test_a_deleted_tasks_work_has_stopped_before_its_schedule_is_free(worker, operator, api, receiver):
    receiver.script("/hook", HANG)
    run = Plan(operator, cron="@yearly", handler_url=receiver.url()).run_now()
    worker.begin()
    (request,) = receiver.wait_for(1)

    assert api(operator).delete(f"/tasks/{run.task_id}").status_code == 204

    assert request.abandoned.is_set()
    assert not Run.objects.exists()
