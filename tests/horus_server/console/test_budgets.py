from decimal import Decimal

from horus.accounts.operations import create_account, update_account
from horus.core.ids import new_id
from tasks_app.models import Usage
from tasks_app.spending import ledger


def shown(console, query=""):
    sections = console.get(f"/admin/budgets/?{query}").context["sections"]
    return [standing for section in sections for standing in section["standings"]]


def test_an_accounts_forecast_continues_the_months_pace(console, owner, time):
    time.set("2026-06-11T00:00:00")
    update_account(owner, {"monthly_budget_usd": 25})
    payer = {"owner_id": owner.pk, "tenant_id": owner.tenant_id}
    ledger.record([Usage(id=new_id(), run_id=new_id(), cost_usd=Decimal(10), created_at=time.now, **payer)])
    (standing,) = shown(console)
    assert (standing.month_forecast, standing.will_run_out, standing.is_used_up) == (30, True, False)


def test_budgets_are_paged_and_searched(console, monkeypatch):
    monkeypatch.setattr("horus_server.console.admin.spending.budgets_page.PER_PAGE", 2)
    for name in ("ann", "bob", "cat"):
        create_account({"name": name, "daily_budget_usd": 1})

    def names(query):
        return [standing.holder.name for standing in shown(console, query)]

    assert (names(""), names("accounts=2"), names("q=BO")) == (["ann", "bob"], ["cat"], ["bob"])
    assert (names("accounts=x"), names("q=%00x")) == (["ann", "bob"], [])
    assert 'href="?accounts=2#accounts"' in console.get("/admin/budgets/").text
