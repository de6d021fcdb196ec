from tasks_app.models import Run
from tests.support.receiver import HANG, Receiver
from tests.support.waiting import wait_for


def test_a_full_host_puts_runs_off_without_an_attempt_and_holds_up_no_other(
    tasks, worker, receiver, settings, monkeypatch
):
    settings.HORUS_HOST_CONCURRENCY = 2
    monkeypatch.setattr("tasks_app.executors.hosts.PATIENCE_SECONDS", 0.1)
    with Receiver() as stuck:
        stuck.script("/hook", HANG)
        for _ in range(5):
            tasks.add(handler_url=stuck.url())
        others = [tasks.add(handler_url=receiver.url()) for _ in range(2)]
        worker.begin()

        wait_for(lambda: Run.objects.filter(stage="waiting", attempt=1, started_at=None).count() == 3)
        wait_for(lambda: all(tasks.run(task)["status"] == "succeeded" for task in others))
        assert len(stuck.wait_for(2)) == 2
