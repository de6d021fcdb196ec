from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.contrib import admin
from django.db.models import Max, Sum

from horus.accounts.models import ERASED
from horus.core import clock
from horus_server.console import formats
from horus_server.console.screens import Screen
from tasks_app.models import Reservation, Run, Usage
from tasks_app.spending.usage import by_schedule, start_of_month

LEADERS = 5
# What the rankings read at most, so that their cost has a bound.
MOST_CALLS = 50_000


def _run(row: Usage | Reservation) -> str:
    run = Run.objects.filter(pk=row.run_id).first()
    return formats.link(run, run.job.name) if run else "No longer kept"


@admin.register(Usage)
class UsageAdmin(Screen):
    list_display = ("when", "spent_on", "model_used", "tokens", "cost")
    plural = "model calls"
    search_fields = ("schedule_name", "owner_name", "agent")
    search_help_text = "Search by schedule, owner or agent"
    change_list_template = "console/usage_list.html"
    when_empty = "Each call to a model is recorded here. Add an agent, then give it a schedule."

    def leaders(self) -> list[tuple[str, str, Any]]:
        """Where this month's money went."""
        calls, scope = Usage.objects.filter(created_at__gte=start_of_month(clock.now())), "this month"
        times = calls.order_by("-created_at").values_list("created_at", flat=True)
        if oldest := times[MOST_CALLS - 1 : MOST_CALLS].first():
            calls, scope = calls.filter(created_at__gte=oldest), f"the latest {MOST_CALLS:,} calls"
        calls = calls.filter(cost_usd__gt=0)
        schedules = by_schedule(calls.exclude(schedule_id=None)).annotate(owner=Max("owner_name"))
        groups = {
            "By schedule": schedules.values_list("schedule_id", "schedule", "owner"),
            "By agent": calls.values_list("agent"),
            "By owner": calls.values_list("owner_name"),
        }
        dearest = {
            title: list(rows.annotate(cost=Sum("cost_usd")).order_by("-cost")[:LEADERS])
            for title, rows in groups.items()
        }
        names = Counter(name for _, name, _, _ in dearest["By schedule"])
        dearest["By schedule"] = [
            (f"{name} ({owner or ERASED})" if name and names[name] > 1 else name or ERASED, cost)
            for _, name, owner, cost in dearest["By schedule"]
        ]
        dearest["By owner"] = [(name or ERASED, cost) for name, cost in dearest["By owner"]]
        return [(title, scope, rows) for title, rows in dearest.items() if rows]

    def when(self, call: Usage) -> str | None:
        return formats.dated(call.created_at)

    @admin.display(description="For")
    def spent_on(self, call: Usage) -> str:
        what = (call.schedule_name or ERASED) if call.schedule_id else "A chat or a one-off"
        return formats.stacked(what, call.owner_name or ERASED)

    @admin.display(description="Model")
    def model_used(self, call: Usage) -> str:
        return formats.stacked(call.model, call.agent)

    def tokens(self, call: Usage) -> str:
        cached = f"{call.cache_read_tokens:,} read from cache, {call.cache_write_tokens:,} written"
        was_cached = call.cache_read_tokens or call.cache_write_tokens
        return formats.stacked(f"{call.input_tokens:,} in, {call.output_tokens:,} out", was_cached and cached)

    def cost(self, call: Usage) -> str:
        return formats.dollars(call.cost_usd)

    def facts(self, call: Usage) -> Mapping[str, Any]:
        return {
            "When": self.when(call),
            "For": self.spent_on(call),
            "Run": _run(call),
            "Model": self.model_used(call),
            "Tokens": self.tokens(call),
            "Cost": self.cost(call),
        }


@admin.register(Reservation)
class ReservationAdmin(Screen):
    list_display = ("when", "amount")
    when_empty = "While a model call under a budget is in flight, its likely cost is set aside here."

    def heading(self, reservation: Reservation) -> str:
        return f"{self.amount(reservation)} set aside"

    def when(self, reservation: Reservation) -> str | None:
        return formats.dated(reservation.created_at)

    def amount(self, reservation: Reservation) -> str:
        return formats.dollars(reservation.cost_usd)

    def facts(self, reservation: Reservation) -> Mapping[str, Any]:
        return {"When": self.when(reservation), "Amount": self.amount(reservation), "Run": _run(reservation)}
