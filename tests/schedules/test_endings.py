"""However a run ends, its schedule is free again. These use a real worker and a real receiver."""

from tasks_app.leases import expiry
from tests.support import engine
from tests.support.plans import Plan
from tests.support.servers.receiver import HANG


def test_after_every_kind_of_ending_the_next_slot_and_run_now_work(
    time, worker, operator, receiver, settings
):
    def plan(path, first_reply, **fields):
        receiver.script(path, first_reply, 200)
        return Plan(operator, handler_url=receiver.url(path), max_attempts=1, overlap="wait", **fields)

    abandoned = plan("/abandoned", 200)
    time.set("2026-06-01T12:01")
    engine.tick()
    # A worker with a short lease starts this run, and is never heard from again.
    long_lease, settings.SCHEDULE_CLAIM_SECONDS = settings.SCHEDULE_CLAIM_SECONDS, 30
    engine.start()
    settings.SCHEDULE_CLAIM_SECONDS = long_lease
    plans = [plan("/fine", 200), plan("/broken", 500), plan("/slow", HANG, timeout_secs=1)]
    plans += [cancelled := plan("/cancelled", HANG), abandoned]
    time.set("2026-06-01T12:02")
    engine.tick()
    worker.begin()
    receiver.wait_for(4)

    cancelled.cancel()
    worker.wait()
    expiry.interrupt_lost_runs()

    endings = ["succeeded", "failed", "failed", "cancelled", "interrupted"]
    assert [plan.statuses for plan in plans] == [[ending] for ending in endings]
    time.set("2026-06-01T12:03")
    engine.tick()
    worker.drain()
    for each in plans:
        each.run_now()
    worker.drain()
    assert [plan.history[-2:] for plan in plans] == [["12:03 completed", "manual completed"]] * 5


def test_deleting_a_schedule_stops_its_work_and_leaves_nothing_to_retry(time, worker, operator, receiver):
    receiver.script("/hook", HANG)
    plan = Plan(operator, handler_url=receiver.url(), retry_delay_secs=0)
    plan.run_now()
    worker.begin()
    [request] = receiver.wait_for(1)

    plan.delete()

    assert request.abandoned.wait(10)
    time.advance(minutes=5)
    engine.tick()
    worker.drain()
    assert (plan.history, plan.statuses, len(receiver.requests)) == ([], [], 1)
