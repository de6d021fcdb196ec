"""The rules of pace and order, on fakeredis and on a real Redis."""

import heapq
import math
import random
import time
from types import SimpleNamespace
from uuid import UUID

import pytest

from horus.core import redis
from tasks_app.model_calls import rate_limits
from tasks_app.model_calls.rate_limits import Line, Ticket
from tasks_app.spending.endpoints import Endpoint
from tests.support.servers.rate_limits import FixedWindow, SlidingWindow, TokenBucket

AGENT = UUID(int=1)


def ticket(age, owner=1):
    return Ticket(owner, UUID(int=age))


def line_of(model="tiny", key="secret-key", agent=AGENT, requests_per_minute=None):
    return Line.of(Endpoint(model, "http://127.0.0.1/v1"), key, agent, requests_per_minute)


def refuse(line, retry_after):
    line.refused(line.ask(ticket(0, owner=0)).call, retry_after)


@pytest.fixture
def line(any_redis):
    return line_of()


@pytest.fixture
def clock(monkeypatch):
    """Moves fakeredis's time by hand."""
    moment = SimpleNamespace(now=1_800_000_000.0)
    redis.client().flushall()
    monkeypatch.setattr(time, "time", lambda: moment.now)
    return moment


def test_a_refusal_holds_up_every_profile_on_that_model_and_key_and_no_other(line):
    refuse(line, 60)
    assert line_of(agent=UUID(int=2), requests_per_minute=600).ask(ticket(1)).wait == pytest.approx(60, abs=5)
    assert line_of(key="other").ask(ticket(2)).wait == line_of(model="other").ask(ticket(3)).wait == 0
    assert not [name for name in redis.client().scan_iter() if b"secret-key" in name]


@pytest.mark.parametrize(
    ("asked", "waited"), [(1e12, 900), (math.inf, 900), (math.nan, 1), (-5, 1), (0, 1), (30, 30)]
)
def test_an_absurd_retry_after_is_bounded(clock, asked, waited):
    refuse(line := line_of(), asked)
    assert line.ask(ticket(1)).wait == pytest.approx(waited, abs=0.01)


def test_owners_take_turns_and_each_ones_oldest_run_goes_first(line):
    refuse(line, 60)
    for age, owner in [(3, 1), (1, 1), (2, 1), (9, 12), (8, 12), (7, 3)]:
        line.ask(ticket(age, owner))
    order = [ticket(1), ticket(8, 12), ticket(7, 3), ticket(2), ticket(9, 12), ticket(3)]
    assert line.front() == (order, 0)
    assert sorted(order, key=lambda each: line.ask(each).wait) == order

    line.leave(*order)
    assert line.front() == ([], 0) and rate_limits.lines() == []


def test_an_ordinary_call_costs_one_round_trip(line, monkeypatch):
    line.ask(ticket(1))
    client, commands = redis.client(), []
    execute = client.execute_command
    monkeypatch.setattr(client, "execute_command", lambda *args: commands.append(args[0]) or execute(*args))
    assert line.ask(ticket(2)).wait == 0 and commands == ["EVALSHA"]


def test_without_retry_after_the_pause_grows_and_the_pace_recovers_afterwards(clock):
    line, pauses = line_of(), []
    for _ in range(7):
        refuse(line, 0)
        pauses.append(round(line.ask(ticket(0, owner=0)).wait))
        clock.now += pauses[-1] + 0.01
    assert pauses == [1, 2, 4, 8, 16, 30, 30]
    assert [line.ask(ticket(0, owner=0)).wait > 0 for _ in range(2)] == [False, True]

    clock.now += 121
    assert not any(line.ask(ticket(age)).wait for age in range(50))


def test_a_run_that_does_not_come_for_its_turn_loses_it(clock):
    line = line_of(requests_per_minute=1)
    assert [round(line.ask(ticket(age)).wait) for age in range(3)] == [0, 60, 120]
    clock.now += 59
    assert line.front() == ([ticket(1), ticket(2)], 1)
    clock.now += 11
    assert line.ask(ticket(2)).wait == 0


def test_a_clock_that_goes_back_holds_nobody_up(clock):
    refuse(line := line_of(), 5)
    clock.now -= 3600
    assert line.ask(ticket(1)).wait == 0


def simulate(clock, limit, runs, *, says_when):
    """Runs ask, sleep and are recalled as on workers. Returns how long all took to be accepted."""
    line, chance, began = line_of(), random.Random(7), clock.now
    events = [(began + chance.uniform(0, 1), "ask", age, None) for age in range(runs)]
    events.append((began, "recall", 0, None))
    heapq.heapify(events)
    parked = set()

    def later(seconds, *event):
        heapq.heappush(events, (clock.now + seconds, *event))

    while len(limit.accepted) < runs:
        clock.now, event, age, refusal = heapq.heappop(events)
        assert clock.now < began + 1000
        if event == "recall":
            tickets, due = line.front()
            for age in sorted(parked & {each.run_id.int for each in tickets[:due]}):
                parked.remove(age)
                later(chance.uniform(0.05, 0.5), "ask", age, None)
            later(1, "recall", 0, None)
        elif event == "refused":
            line.refused(*refusal)
            later(0, "ask", age, None)
        elif (answer := line.ask(ticket(age, owner=age % 3))).wait > rate_limits.PATIENCE_SECONDS:
            parked.add(age)
        elif answer.wait:
            later(min(answer.wait + 0.002, 2), "ask", age, None)
        elif retry_after := limit.retry_after(clock.now):
            later(chance.uniform(0.05, 0.3), "refused", age, (answer.call, retry_after * says_when))
    return clock.now - began


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "says_when"),
    [(FixedWindow, True), (SlidingWindow, True), (TokenBucket, True), (FixedWindow, False)],
)
def test_a_herd_gets_through_nearly_as_fast_as_the_limit_allows(clock, kind, says_when):
    limit = kind(20, 10)
    took = simulate(clock, limit, 300, says_when=says_when)
    assert took < 140 * 1.25 and len(limit.refused) < len(limit.accepted)
