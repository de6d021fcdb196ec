"""What is kept of a schedule's past, and what goes with it. The time starts at 12:00:30."""

import gc

from horus.core.ids import new_id
from schedules.beat import retention
from schedules.models import Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, Awaiting, Conversation, Run, RunStatus, Step, Task, Usage
from tests.support import engine
from tests.support.plans import FAILURE, Plan


def fire(time, result=None):
    """Run the next minute's slots, leaving what an agent would: a step, a usage row and a conversation."""
    time.advance(minutes=1)
    engine.tick()
    for work in (works := engine.start()):
        Step.objects.create(id=new_id(), run_id=work.run_id, type="model", name="tiny", started_at=time.now)
        Usage.objects.create(id=new_id(), run_id=work.run_id, owner_id=1, tenant_id=1, created_at=time.now)
        thread = Conversation.objects.create(owner=work.job.owner, agent=work.job.agent, source=work.job)
        Run.objects.filter(pk=work.run_id).update(thread_id=thread.pk)
    engine.finish(works, result)


def agent_plan(operator):
    Agent.objects.get_or_create(name="helper", model="openai:tiny")
    return Plan(operator, agent="helper", prompt="Report.")


def test_twenty_of_fifty_runs_remain_whole_beside_unfinished_ones_and_all_usage(time, operator):
    plan = agent_plan(operator)
    fire(time, Result(RunStatus.PAUSED, question="Which?", awaiting=Awaiting.ANSWER))
    for _ in range(50):
        fire(time)
    plan.run_now()
    paused, *finished, queued = plan.runs

    retention.prune()

    kept = [paused, *finished[-20:]]
    assert list(plan.runs) == [*kept, queued]
    assert [task.pk for task in plan.tasks] == [run.task_id for run in (*kept, queued)]
    assert {step.run_id for step in Step.objects.all()} == {run.pk for run in kept}
    assert {thread.pk for thread in Conversation.objects.all()} == {run.thread_id for run in kept}
    assert Usage.objects.count() == 51


def test_skip_records_are_kept_besides_the_runs_and_each_schedule_has_its_own_share(time, operator, settings):
    settings.SCHEDULE_RUNS_KEPT = 2
    often, seldom = Plan(operator), Plan(operator, cron="2 * * * *")
    for _ in range(4):
        time.advance(minutes=2)
        engine.work()

    retention.prune()

    assert often.history == [
        "12:05-12:05 1 missed",
        "12:06 completed",
        "12:07-12:07 1 missed",
        "12:08 completed",
    ]
    assert seldom.history == ["12:02 completed"]


def test_a_task_that_is_still_retrying_loses_old_runs_but_not_its_count(time, operator, settings):
    settings.SCHEDULE_RUNS_KEPT = 2
    plan = Plan(operator, max_attempts=6, retry_delay_secs=0)
    plan.run_now()
    for _ in range(5):
        engine.work(FAILURE)

    retention.prune()

    assert [run.attempt for run in plan.runs] == [4, 5, 6]
    engine.work(FAILURE)
    assert plan.history == ["manual error"]


def test_pruning_goes_on_batch_by_batch_until_it_is_done(time, operator, settings, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    settings.SCHEDULE_RUNS_KEPT = 1
    plans = [Plan(operator) for _ in range(3)]
    for _ in range(2):
        time.advance(minutes=1)
        engine.work()

    assert [retention.prune(), retention.prune()] == [True, False]
    assert [plan.history for plan in plans] == [["12:02 completed"]] * 3


def test_pruning_leaves_no_schedules_for_the_garbage_collector_which_an_idle_beat_seldom_runs(time, operator):
    def schedules_in_memory():
        return sum(type(each) is Schedule for each in gc.get_objects())

    Plan(operator)
    Schedule.objects.update(needs_pruning=True)
    gc.disable()
    try:
        before = schedules_in_memory()
        retention.prune()
        assert schedules_in_memory() == before
    finally:
        gc.enable()
    assert not Schedule.objects.get().needs_pruning


def test_deleting_a_schedule_takes_its_whole_past_except_usage(time, operator):
    deleted, spared = agent_plan(operator), agent_plan(operator)
    fire(time)

    deleted.delete()

    assert Task.objects.get().job_id == Run.objects.get().job_id == spared.id
    assert Step.objects.get().run.job_id == Conversation.objects.get().source_id == spared.id
    assert Usage.objects.count() == 2
