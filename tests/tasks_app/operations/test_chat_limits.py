"""How many of a person's turns run at once, and how long chats are kept."""

from functools import partial

import pytest
from django.utils import timezone

from horus.core import clock
from tasks_app import lifecycle, pruning
from tasks_app.leases import heartbeats
from tasks_app.lifecycle import caps
from tasks_app.models import Agent, Conversation, Job, Role, Run
from tasks_app.operations.conversations import begin_chat, send_message
from tests.support import engine
from tests.support.racing import at_once, needs_row_locks


@pytest.fixture
def agent(db):
    return Agent.objects.create(name="helper", model="openai:gpt-4o")


def chats(account, count):
    return [begin_chat(account, {"agent": "helper", "message": "Hi"}) for _ in range(count)]


def start():
    caps.release(clock.now())
    return engine.start()


def test_a_persons_further_turns_queue_and_hold_nobody_else_up(agent, owner, teammate, shop):
    turns = [run.pk for run in chats(owner, 6)]
    chats(teammate, 1), chats(shop, 4)
    works = start()
    assert [work.job.owner.name for work in works] == ["owner"] * 3 + ["teammate"] + ["shop"] * 4
    caps.release(clock.now())
    assert engine.ready_runs("agent") == []
    engine.finish(works[:2])
    assert [work.run_id for work in start()] == turns[3:5]


@needs_row_locks
def test_workers_that_start_turns_at_once_keep_to_the_limit(transactional_db, agent, owner):
    lease = heartbeats.register(Role.WORKER, ["agent"])
    started = at_once(partial(lifecycle.start, [run.pk], "agent", lease) for run in chats(owner, 12))
    assert sum(map(len, started)) == 3


def test_an_agents_room_goes_to_the_owner_who_has_least_of_it(agent, shop, teammate):
    Agent.objects.update(max_concurrency=2)
    chats(shop, 5), chats(teammate, 1)
    engine.finish(start()[:1])
    assert [work.job.owner.name for work in start()] == ["teammate"]


def test_only_chats_that_nobody_has_touched_are_pruned(agent, owner, time, settings):
    time.now = timezone.now()
    old, touched, waiting = chats(owner, 3)
    engine.finish(engine.start()[:2])
    time.advance(days=8)
    send_message(owner, touched.thread_id, {"message": "And now?"})
    engine.finish(engine.start())
    pruning.prune_chats(time.now)
    assert Conversation.objects.count() == 3

    settings.HORUS_CHATS_KEPT_DAYS = 7
    pruning.prune_chats(time.now)
    assert {chat.pk for chat in Conversation.objects.all()} == {touched.thread_id, waiting.thread_id}
    assert Job.objects.count() == 2 and not Run.objects.filter(pk=old.pk).exists()
