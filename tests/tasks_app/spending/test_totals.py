import random
from datetime import timedelta
from decimal import Decimal
from functools import partial
from importlib import import_module

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from horus.accounts.operations import update_account, update_tenant
from horus.core.db import bulk
from horus.core.ids import new_id
from tasks_app import pruning
from tasks_app.models import Agent, Reservation, Total, Usage
from tasks_app.spending import budgets, ledger, totals
from tasks_app.spending.totals import Holder, Periods, Sums
from tests.support import engine
from tests.support.plans import Plan
from tests.support.racing import at_once, needs_row_locks
from tests.support.spending import assert_totals_match_the_ledger, reserve_for, usage_of

COSTS = (None, "0", "0.1", "0.00000000004", "0.00000000016", "1234.5678901234")


def some_calls(accounts, now, count, chance):
    schedules, runs = [None, new_id(), new_id()], [new_id() for _ in range(4)]
    return [
        usage_of(
            chance.choice(accounts),
            chance.choice(COSTS),
            schedule_id=chance.choice(schedules),
            run_id=chance.choice(runs),
            created_at=now - timedelta(hours=chance.choice((0, 13, 24 * 40))),
        )
        for _ in range(count)
    ]


def reservation_of(call, **fields):
    same = ("id", "run_id", "schedule_id", "owner_id", "tenant_id", "created_at")
    return Reservation.objects.create(**{name: getattr(call, name) for name in same} | fields, cost_usd="0.3")


@pytest.fixture
def work(time, operator):
    Agent.objects.create(name="helper", model="tiny")
    ample = {"daily_budget_usd": 10**6, "monthly_budget_usd": 10**6}
    update_account(operator, ample)
    update_tenant(operator.tenant, ample)
    Plan(operator, agent="helper", prompt="Hi", max_cost_usd=10**6, **ample).run_now()
    return engine.start()[0]


def test_the_totals_equal_the_ledgers_sums_whatever_is_done_and_repeated(time, owner, teammate, outsider):
    chance = random.Random(1)
    calls = some_calls([owner, teammate, outsider], time.now, 120, chance)
    for call in calls[:90]:
        reservation_of(call)
    actions = (
        lambda: ledger.record(chance.choices(calls, k=4)),
        lambda: budgets.forfeit(chance.choice(calls).pk),
        lambda: budgets.release(chance.choice(calls).pk),
    )
    rarer = (
        partial(ledger.pull_back, time.now - timedelta(days=2), time.now - timedelta(hours=1)),
        ledger.write_off_abandoned,
        partial(pruning.prune_reservations, time.now),
    )
    for action in rarer:
        for _ in range(20):
            chance.choice(actions)()
        assert_totals_match_the_ledger()
        before = list(Total.objects.values().order_by("pk"))
        action()
        assert list(Total.objects.values().order_by("pk")) != before
        assert_totals_match_the_ledger()


def test_usage_and_its_totals_are_stored_together_or_not_at_all(time, owner):
    with transaction.atomic():
        ledger.record([usage_of(owner)])
        assert Total.objects.count() == 3
        transaction.set_rollback(True)
    assert not Usage.objects.exists() and not Total.objects.exists()


@needs_row_locks
def test_writers_that_race_neither_deadlock_nor_lose_a_cent(transactional_db, time, owner, outsider):
    calls = some_calls([owner, outsider], time.now, 400, random.Random(2))
    for call in calls:
        reservation_of(call)

    def record(share):
        for start in range(0, len(share), 5):
            ledger.record(share[start : start + 5])

    def repeat(action):
        for call in calls[::10]:
            action(call)

    at_once(
        [
            *(partial(record, calls[number::4]) for number in range(4)),
            partial(repeat, lambda call: ledger.write_off(Reservation.objects.filter(run_id=call.run_id))),
            partial(repeat, lambda call: budgets.release(call.pk)),
            partial(
                repeat, lambda _: ledger.pull_back(time.now - timedelta(1), time.now - timedelta(hours=1))
            ),
        ]
    )

    assert Usage.objects.count() == 400 and not Reservation.objects.exists()
    assert_totals_match_the_ledger()


def test_each_period_holds_its_own_sums_apart(time, work, operator):
    time.set("2026-06-10T00:00:00")
    yesterday, last_month = (time.now - timedelta(seconds=1), engine.at("2026-05-31T23:59:59"))
    for moment in (time.now, yesterday, last_month):
        own = {"created_at": moment, "run_id": work.run_id}
        ledger.record([usage_of(operator, "1", **own), usage_of(operator, None, **own)])
        reserve_for(operator, "0.1", **own)
        reserve_for(operator, "0.01", **own, forfeited=True)
        reserve_for(operator, "0.001", created_at=moment)
    keys = account, run = Holder.ACCOUNT.key(operator.pk), Holder.RUN.key(work.run_id)

    def sums(count, written_off):
        return Sums(count, count * Decimal("0.1"), count * Decimal(written_off), count)

    expected = {
        account: Periods(sums(1, "0.011"), sums(2, "0.011")),
        run: Periods(sums(3, "0.01"), sums(3, "0.01")),
    }
    assert totals.read(keys, time.now) == expected
    ledger.write_off_abandoned()
    assert Reservation.objects.filter(totalled=True).count() == 6
    assert totals.read(keys, time.now) == expected


def effort_of(action):
    """SQLite's instructions, or the rows that PostgreSQL reads from tables and indexes."""
    if connection.vendor == "sqlite":
        steps = []
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        action()
        connection.connection.set_progress_handler(None, 1)
        return len(steps)

    def rows_read():
        cursor.execute(
            "SELECT SUM(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class "
            "WHERE relnamespace = 'public'::regnamespace"
        )
        return cursor.fetchone()[0]

    with connection.cursor() as cursor:
        cursor.execute("ANALYZE tasks_app_usage, tasks_app_reservation, tasks_app_total")
        before = rows_read()
        action()
        return int(rows_read() - before)


def test_a_call_takes_no_more_work_with_a_long_ledger(work, operator):
    own = {"run_id": work.run_id, "schedule_id": work.job.pk, "agent": "helper"}

    def lengthen(count):
        ledger.record([usage_of(operator, "0.001", model="another", **own) for _ in range(count)])
        ledger.record([usage_of(operator, "0.001", model="tiny") for _ in range(count)])
        lost = [
            reserve_for(operator, run_id=work.run_id, schedule_id=work.job.pk, forfeited=True, totalled=True)
        ]
        bulk.insert(Reservation, [bulk.rows_of(lost)[0] | {"id": new_id()} for _ in range(count)])

    def call():
        limits, usage = budgets.budgets_of(work), usage_of(operator, model="tiny", **own)
        assert len(limits) == 7 and budgets.reserve(work, limits, usage.pk, Decimal(1), "tiny")
        ledger.record([usage])

    lengthen(500)
    short = effort_of(call)
    lengthen(2000)
    assert 0 < effort_of(call) < short * 1.1 + 20


def test_a_rare_model_takes_no_more_work_however_often_the_usual_one_was_called(work, operator):
    def call():
        id = new_id()
        assert budgets.reserve(work, budgets.budgets_of(work), id, Decimal(1), "rare")
        budgets.release(id)

    if connection.vendor == "postgresql":
        # What a prepared statement comes to after a few calls: one plan for all values.
        connection.cursor().execute("SET LOCAL plan_cache_mode = force_generic_plan")
    efforts = []
    for count in (500, 1000):
        ledger.record(
            [usage_of(operator, agent="helper", model="usual", run_id=work.run_id) for _ in range(count)]
        )
        efforts.append(effort_of(call))
    assert 0 < efforts[1] < efforts[0] * 1.1 + 20


def test_a_call_reserves_as_much_as_the_dearest_of_its_like(time, work, operator):
    long_name = "".join(random.Random(3).choices("abcdefghij", k=20_000))
    ledger.record(
        [
            usage_of(operator, "3", agent="helper", model=long_name),
            usage_of(operator, "9", agent="helper", model="another"),
            usage_of(operator, "9", agent="another", model=long_name),
            usage_of(operator, "9", agent="helper", model=long_name, created_at=time.now - timedelta(days=1)),
        ]
    )
    budgets.reserve(work, budgets.budgets_of(work), new_id(), Decimal(1), long_name)
    assert Reservation.objects.get().cost_usd == 3


def test_the_migration_fills_the_totals_from_the_ledger(time, owner, outsider):
    Usage.objects.bulk_create(some_calls([owner, outsider], time.now, 100, random.Random(4)))
    with connection.cursor() as cursor:
        for statement in import_module("tasks_app.migrations.0007_fill_totals").statements(connection.vendor):
            cursor.execute(statement)
    ledger.record([usage_of(owner)])
    assert_totals_match_the_ledger()


def test_a_dump_carries_the_totals_and_loading_it_counts_nothing_twice(time, owner, tmp_path):
    ledger.record(some_calls([owner], time.now, 20, random.Random(5)))
    budgets.forfeit(reserve_for(owner).pk)
    call_command("dumpdata", "tasks_app", format="jsonl", output=(dump := str(tmp_path / "horus.jsonl")))
    for model in (Usage, Reservation, Total):
        model.objects.all().delete()

    call_command("loaddata", dump, verbosity=0)

    assert Usage.objects.count() == 20
    assert_totals_match_the_ledger()
