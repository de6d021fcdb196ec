import csv
import io
import json
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from horus.accounts.operations import create_account
from horus.core.ids import new_id
from tasks_app.models import Usage
from tasks_app.spending import usage
from tests.horus_server.console.rows import usage_rows
from tests.support.plans import Plan
from tests.support.spending import usage_of


@pytest.fixture
def spend(time):
    def spend(account, cost="0.25", days_ago=0, **fields):
        return Usage.objects.create(
            id=new_id(),
            owner_id=account.pk,
            owner_name=account.name,
            tenant_id=account.tenant_id,
            created_at=time.now - timedelta(days=days_ago),
            cost_usd=cost and Decimal(cost),
            input_tokens=100,
            output_tokens=20,
            cache_read_tokens=30,
            cache_write_tokens=4,
            **{"run_id": new_id(), "agent": "helper", "model": "tiny", **fields},
        )

    return spend


def command(*arguments):
    call_command("usage", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_a_cost_sums_what_is_known_and_is_null_if_nothing_is(api, owner, spend):
    spend(owner, model="mixed")
    spend(owner, None, model="mixed")
    spend(owner, None, model="unpriced")
    spend(owner, "0", model="free")

    report = api(owner).get("/usage?by=model").json()

    rows = [(row["model"], row["calls"], row["unpriced_calls"], row["cost_usd"]) for row in report["usage"]]
    assert rows == [("mixed", 2, 1, 0.25), ("free", 1, 0, 0), ("unpriced", 1, 1, None)]
    tokens = {"input_tokens": 400, "output_tokens": 80, "cache_read_tokens": 120, "cache_write_tokens": 16}
    assert report["total"] == {"calls": 4, "unpriced_calls": 2, "cost_usd": 0.25, **tokens}
    assert json.loads(command("--by", "model", "--format", "json")) == report
    assert command("--by", "model").splitlines()[-1].split() == [
        "Total",
        "4",
        "2",
        "400",
        "80",
        "120",
        "16",
        "$0.250000+",
    ]


def test_no_calls_cost_nothing_and_unpriced_calls_cost_an_unknown_sum(api, owner, spend):
    assert api(owner).get("/usage").json()["total"]["cost_usd"] == 0
    run = spend(owner, None).run_id
    assert api(owner).get("/usage").json()["total"]["cost_usd"] is None
    spend(owner, run_id=run)
    assert usage.by_run([run])[run]["cost_usd"] is None


def test_a_schedule_is_one_group_through_a_rename_and_after_its_deletion(api, owner, spend):
    client = api(owner)
    id = client.post("/schedules", {"name": "after", "cron": "@daily", "task": "echo"}).json()["id"]
    spend(owner, schedule_id=id, schedule_name="before")
    spend(owner, schedule_id=id, schedule_name="after")
    spend(owner)

    def groups():
        return [
            (row["schedule_id"], row["schedule"], row["calls"])
            for row in client.get("/usage").json()["usage"]
        ]

    assert groups() == [(id, "after", 2), (None, None, 1)]
    client.delete(f"/schedules/{id}")
    assert groups()[0] in [(id, "after", 2), (id, "before", 2)]


def test_two_owners_schedules_of_one_name_stay_apart(api, operator, owner, spend):
    for account, cost in ((owner, "2"), (operator, "1")):
        spend(account, cost, schedule_id=Plan(account, name="brief", cron="@daily").id, schedule_name="brief")

    rows = api(operator).get("/usage").json()["usage"]

    assert [(row["owner"], row["cost_usd"]) for row in rows] == [("owner", 2), ("admin", 1)]
    assert [line.split()[:2] for line in command().splitlines()[1:3]] == [
        ["brief", "owner"],
        ["brief", "admin"],
    ]
    assert usage_rows("schedule") == [("brief owner", 2), ("brief admin", 1)]


def test_the_period_is_a_week_unless_another_or_a_run_is_named(api, owner, spend):
    old = spend(owner, days_ago=30)
    spend(owner, days_ago=3)
    spend(owner)

    def days(query):
        return [row["day"] for row in api(owner).get(f"/usage?by=day&{query}").json()["usage"]]

    assert days("") == days("since=2026-05-29") == ["2026-06-01", "2026-05-29"]
    assert days("since=24h") == days("since=2026-05-29T13:00:00Z") == ["2026-06-01"]
    assert len(days("since=9999w")) == 3
    assert days(f"run_id={old.run_id}") == ["2026-05-02"]


def test_a_schedule_admin_sees_colleagues_schedules_but_not_their_chats(api, owner, manager, operator, spend):
    for account in (owner, manager, operator):
        spend(account)
        spend(account, schedule_id=new_id(), schedule_name="brief")

    rows = api(manager).get("/usage?by=owner").json()["usage"]

    assert {row["owner"]: row["calls"] for row in rows} == {"manager": 2, "owner": 1}


@pytest.mark.parametrize(
    "query",
    [
        *("since=7", "since=-1d", "since=99999999999d", "since=2026-02-30", "since=%00", "by=x", "run_id=1"),
        *("until=soon", "until=2026-01-01&since=2026-01-02", "by=day,", "by=day,x", "format=xml"),
        *("tenant=", "tenant=%00", "owner=", "schedule=%00", "agent="),
    ],
)
def test_a_bad_query_names_its_field(api, owner, query):
    answer = api(owner).get(f"/usage?{query}")
    assert (answer.status_code, list(answer.json()["errors"])) == (400, [query.partition("=")[0]])


def test_the_command_names_a_bad_option(db):
    with pytest.raises(CommandError, match="--since: Give a period"):
        command("--since", "yesterday")


def test_csv_cells_stay_text_in_a_spreadsheet(owner, spend):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=2", 'a,"b"', "a;=3;b", 'a; "=4"']
    for name in names:
        spend(owner, "0.00000001", model=name)
    spend(owner, None)

    rows = csv.DictReader(io.StringIO(command("--by", "model", "--format", "csv")))

    safe = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'=2", 'a,"b"', "a;'=3;b", 'a;\' "=4"']
    assert {row["model"]: row["cost_usd"] for row in rows} == dict.fromkeys(safe, "0.0000000100") | {
        "tiny": ""
    }


@pytest.fixture
def customers(spend):
    """Two tenants' calls, in May unless they cost 8."""
    app = {"tenant": "acme", "kind": "app", "callback_prefixes": [HOOK]}
    ann, bob = (create_account({"name": name, **app}) for name in ("ann", "bob"))
    zoe = create_account({"name": "zoe", "tenant": "=zeta", "kind": "app"})
    brief = Plan(ann, name="brief", cron="@daily", handler_url=HOOK).id
    spend(ann, "1", days_ago=2, schedule_id=brief, schedule_name="its old name")
    spend(bob, "2", days_ago=3, agent="writer", model="large")
    spend(zoe, "4", days_ago=20, schedule_id=new_id(), schedule_name="deleted")
    spend(ann, "8")
    return {"ann": ann, "zoe": zoe, "brief": brief}


HOOK = "https://shop.example/cron"
MAY = "since=2026-05-01&until=2026-06-01"


def test_each_filter_keeps_its_calls(api, operator, customers):
    costs = {
        "": 7,
        "tenant=acme": 3,
        "tenant=nobody": 0,
        "owner=bob": 2,
        "owner=bob&tenant=%3Dzeta": 0,
        "agent=helper": 5,
        f"schedule={customers['brief']}": 1,
        "schedule=brief": 1,
        "schedule=its old name": 0,
        "schedule=deleted": 4,
    }
    client = api(operator)
    assert {only: client.get(f"/usage?{MAY}&{only}").json()["total"]["cost_usd"] for only in costs} == costs
    assert client.get("/usage?until=2026-06-01").json()["total"]["cost_usd"] == 3
    typed = (
        "--since 2026-05-01 --until 2026-06-01 --tenant acme --account ann --schedule brief --agent helper"
    )
    assert json.loads(command(*typed.split(), "--json"))["total"]["cost_usd"] == 1


def test_a_filter_shows_nobody_more_than_they_may_see(api, customers):
    for only in ("tenant=acme", "owner=ann", f"schedule={customers['brief']}"):
        assert api(customers["zoe"]).get(f"/usage?{MAY}&{only}&by=tenant").json()["usage"] == []


def test_a_call_at_midnight_belongs_to_one_month(api, owner, spend):
    Usage.objects.filter(pk=spend(owner).pk).update(created_at="2026-06-01T00:00Z")
    months = (MAY, "since=2026-06-01&until=2026-07-01")
    assert [api(owner).get(f"/usage?{month}").json()["total"]["calls"] for month in months] == [0, 1]


def test_groups_by_several_fields(api, operator, customers):
    def rows(by, *shown):
        groups = api(operator).get(f"/usage?{MAY}&by={by}").json()["usage"]
        return [tuple(group[name] for name in (*shown, "cost_usd")) for group in groups]

    assert rows("tenant,tenant", "tenant") == [("=zeta", 4), ("acme", 3)]
    assert rows("tenant,model", "tenant", "model") == [
        ("=zeta", "tiny", 4),
        ("acme", "large", 2),
        ("acme", "tiny", 1),
    ]
    assert rows("schedule,agent,model,owner,tenant,day", "day", "schedule", "owner") == [
        ("2026-05-30", "brief", "ann", 1),
        ("2026-05-29", None, "bob", 2),
        ("2026-05-12", "deleted", "zoe", 4),
    ]
    assert command("--by", "tenant,owner").splitlines()[1].split()[:4] == ["acme", "ann", "-", "2"]


def test_the_api_gives_the_commands_csv(api, operator, customers):
    answer = api(operator).get(f"/usage?{MAY}&by=tenant&format=csv", HTTP_ACCEPT="text/csv")

    assert answer["Content-Type"] == "text/csv; charset=utf-8"
    rows = csv.DictReader(io.StringIO(answer.text))
    assert [(row["tenant"], row["cost_usd"]) for row in rows] == [
        ("'=zeta", "4.0000000000"),
        ("acme", "3.0000000000"),
    ]
    typed = "--since 2026-05-01 --until 2026-06-01 --by tenant --format csv"
    assert command(*typed.split()).splitlines() == answer.text.splitlines()
    refused = api(operator).get("/usage?by=x&format=csv", HTTP_ACCEPT="text/csv")
    assert (refused.status_code, list(refused.json()["errors"])) == (400, ["by"])


def test_many_small_costs_add_up_exactly(owner, time):
    costs = ["90000.1", *["0.0000012347"] * 1000]
    Usage.objects.bulk_create(usage_of(owner, cost) for cost in costs)

    (row,) = csv.DictReader(io.StringIO(command("--by", "tenant", "--format", "csv")))

    assert row["cost_usd"] == "90000.1012347000"
