"""Publishing runs to the embedded broker: fairly, within a bound, and again when they are lost."""

from collections import Counter
from uuid import UUID

import pytest

from horus.accounts.operations import create_account
from horus.celery import app
from horus.core import redis
from tasks_app import lifecycle
from tasks_app.broker import dispatch
from tasks_app.leases import heartbeats
from tasks_app.models import Kind, Role, Run
from tasks_app.operations import create_one_off
from tasks_app.targets.registry import QUEUES


class Broker:
    """A dispatcher, and the other end of its queues."""

    def __init__(self, time, channel):
        self.time, self.channel = time, channel
        self.batch_sizes = {kind: target.batch_sizes for kind, target in QUEUES.items()}
        self.batch_sizes[Kind.TASK] = (1, 4)
        self.dispatcher = dispatch.Dispatcher(app, self.batch_sizes)
        self.dispatcher.mark_broker()

    def dispatch(self, after_seconds=0):
        self.time.advance(seconds=after_seconds)
        return self.dispatcher.dispatch(self.time.now)

    def messages(self, kind="task"):
        """Empty the queue, and return each message's run ids."""
        taken = iter(lambda: self.channel.basic_get(kind, no_ack=True), None)
        return [[UUID(run) for run in message.decode()[0][0]] for message in taken]

    def runs(self, kind="task"):
        return [run for message in self.messages(kind) for run in message]


@pytest.fixture
def broker(time, monkeypatch):
    monkeypatch.setattr(dispatch, "RECOVERY_INTERVAL_SECONDS", 0)
    with app.connection_for_read() as connection:
        broker = Broker(time, connection.default_channel)
        yield broker
        for kind in Kind.values:
            broker.messages(kind)
        broker.dispatcher.disconnect()


def queue(owner, count=1, **fields):
    fields = fields if "handler_url" in fields else {"task": "echo", **fields}
    return [create_one_off(owner, fields).runs.get().pk for _ in range(count)]


def operators(count):
    return [create_account({"name": f"operator-{number}", "kind": "operator"}) for number in range(count)]


def test_a_queue_is_filled_oldest_first_and_only_as_far_as_its_workers_need(broker, operator):
    runs = queue(operator, 14)

    broker.dispatch()
    broker.dispatch()
    assert broker.runs() == runs[:4]

    broker.dispatcher.workers = 2
    broker.dispatch()
    assert broker.runs() == runs[4:12]


def test_one_owners_herd_does_not_keep_a_later_owner_waiting(broker):
    herder, latecomer = operators(2)
    herd, [single] = queue(herder, 10), queue(latecomer)

    broker.dispatch()

    assert broker.runs() == [herd[0], single, herd[1], herd[2]]


def test_more_owners_than_places_take_turns(broker):
    owner_of = {run: owner.name for owner in operators(6) for run in queue(owner, 3)}
    served = []
    for _ in range(3):
        broker.dispatch()
        served += [owner_of[run] for run in broker.runs()]

    assert len(set(served[:6])) == 6
    assert list(Counter(served).values()) == [2] * 6


def test_callbacks_share_messages_and_pass_a_full_queue_of_another_kind(broker, operator):
    broker.batch_sizes[Kind.HTTP] = (3, 3)
    queue(operator, 5)
    broker.dispatch()
    callbacks = queue(operator, 4, handler_url="https://shop.example/cron")

    broker.dispatch()

    assert broker.messages("http") == [callbacks[:3], callbacks[3:]]


def test_messages_grow_while_workers_take_them_quickly_and_another_owner_still_comes_soon(broker):
    broker.dispatcher = dispatch.Dispatcher(app, broker.batch_sizes, {Kind.TASK: 10})
    broker.dispatcher.mark_broker()
    herder, latecomer = operators(2)
    queue(herder, 90)

    def sizes(after_seconds):
        broker.dispatch(after_seconds)
        return list(map(len, broker.messages()))

    assert [sizes(0.1) for _ in range(3)] == [[1] * 4, [4] * 3, [10] * 3]
    [single] = queue(latecomer)
    broker.dispatch(after_seconds=0.1)
    assert single in broker.messages()[0][:2]
    assert sizes(1) == [1] * 4


def test_a_run_for_later_stays_out_of_the_broker_until_its_time(broker, operator):
    later = queue(operator, run_at="2026-06-01T12:01:30Z")

    assert broker.dispatch(after_seconds=59) == Run.objects.get().due_at
    assert broker.runs() == []
    broker.dispatch(after_seconds=1)
    assert broker.runs() == later


def test_a_run_that_left_the_queue_but_never_started_is_sent_again(broker, operator):
    started, lost = queue(operator, 2)
    broker.dispatch()
    assert broker.runs() == [started, lost]
    lifecycle.start([started], "task", heartbeats.register(Role.WORKER, ["task"]))

    broker.dispatch(after_seconds=9)
    assert broker.runs() == []
    broker.dispatch(after_seconds=2)
    assert broker.runs() == [lost]


def test_while_its_queue_is_not_empty_a_run_is_sent_again_only_after_a_lease(broker, operator, settings):
    patient = queue(operator)
    broker.dispatch()
    broker.dispatch(after_seconds=settings.SCHEDULE_CLAIM_SECONDS - 1)
    assert broker.channel.queue_declare("task").message_count == 1

    broker.dispatch(after_seconds=2)
    assert broker.runs() == patient * 2


def test_an_emptied_redis_is_noticed_at_once(broker, operator):
    lost = queue(operator)
    broker.dispatch()
    assert broker.runs() == lost

    redis.client().flushall()
    broker.dispatch(after_seconds=1)

    assert broker.runs() == lost
