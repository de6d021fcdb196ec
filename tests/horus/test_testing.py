from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

import horus
from horus.testing import Result, run
from tests.support.handlers import echo


def new_orders(ctx, payload):
    orders = [order for order in payload if order > ctx.state.get("last", 0)]
    if not orders:
        return horus.NOTHING
    ctx.log(len(orders))
    ctx.record_usage("search", cost_usd=Decimal("0.5"))
    ctx.state["last"] = orders[-1]
    return orders


def test_one_runs_state_goes_to_the_next_and_the_callers_is_left_alone():
    state = {"last": 1}
    first = run(new_orders, [1, 2, 3], state=state)
    usage = {"model": "search", "input_tokens": 0, "output_tokens": 0, "cost_usd": 0.5}
    assert first == Result([2, 3], ["2"], {"last": 3}, [usage]) and state == {"last": 1}
    assert run(new_orders, [1, 2, 3], state=first.state).output is horus.NOTHING


def test_an_async_handler_gets_what_a_real_run_would():
    async def show(ctx, payload):
        return [
            payload == [1],
            ctx.input,
            ctx.slot.utcoffset() == timedelta(0),
            ctx.trigger,
            ctx.secret("KEY"),
        ]

    slot = datetime.fromisoformat("2027-01-01T09:00+01:00")
    result = run(show, (1,), slot=slot, input={"a": 1}, secrets={"KEY": "k"})
    assert result.output == [True, {"a": 1}, True, "cron", "k"]


def test_the_output_is_what_a_run_would_store():
    @dataclass
    class Row:
        at: datetime
        price: Decimal

    result = run(lambda ctx, payload: (Row(datetime(2027, 1, 1, tzinfo=UTC), Decimal("1.50")), b"x"))
    assert result.output == [{"at": "2027-01-01T00:00:00Z", "price": "1.50"}, "x"]


def test_a_handler_is_found_by_its_name():
    assert run("echo", {"a": 1}) == run(echo, {"a": 1}) == Result({"a": 1}, ["echoing"], {}, [])


@pytest.mark.parametrize(
    ("handler", "given", "error", "cause"),
    [
        (lambda ctx, payload: 1 / 0, {}, ZeroDivisionError, "division"),
        (lambda ctx, payload: {1}, {}, TypeError, "not JSON"),
        (lambda ctx, payload: ctx.state.update({1: 2}), {}, ValueError, "ctx.state is not JSON"),
        (lambda ctx, payload: ctx.secret("KEY"), {}, LookupError, "no secret named KEY"),
        ("unheard-of", {}, LookupError, "No handler is named unheard-of"),
        (new_orders, {"payload": {1}}, ValueError, "The payload is not JSON"),
        (new_orders, {"input": float("nan")}, ValueError, "The input is not JSON"),
        (new_orders, {"state": []}, ValueError, "must be a dict"),
        (new_orders, {"slot": datetime.fromisoformat("2027-01-01")}, ValueError, "with a time zone"),
    ],
)
def test_what_would_fail_a_run_is_raised(handler, given, error, cause):
    with pytest.raises(error, match=cause):
        run(handler, **given)
