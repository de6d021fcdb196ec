"""Where the money went: a chart, groups of any kind, the same as CSV, and a page for each model call."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed

from horus.accounts.models import ERASED
from horus.core import clock
from horus.core.errors import Refusal, explain
from horus_server.console import charts, formats
from horus_server.console.screens import Screen, actor
from tasks_app.api.usage import FILTERS, csv_response
from tasks_app.models import Job, Run, Usage
from tasks_app.spending import usage
from tasks_app.spending.usage import By

CALLS_SHOWN = 10
_UNSCHEDULED = "Chats and one-offs"


def link(text: str, **filters: Any) -> str:
    return formats.anchor(formats.address(Usage, **filters), text)


@admin.register(Usage)
class UsageAdmin(Screen):
    noun, plural = "model call", "usage"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method not in ("GET", "HEAD"):
            return HttpResponseNotAllowed(["GET", "HEAD"])
        given, now = request.GET, clock.now()
        query = {name: given[name] for name in ("since", "until", *FILTERS) if given.get(name)}
        query["by"] = ",".join(filter(None, given.getlist("by"))) or By.SCHEDULE
        query.setdefault("since", usage.start_of_month(now).date().isoformat())
        chosen = [*query["by"].split(","), ""]
        context: dict[str, Any] = {"query": query, "first": chosen[0], "second": chosen[1], "section": None}
        context |= {"dimensions": [by.value for by in By], "filters": list(_filters(query))}
        try:
            if given.get("format") == "csv":
                return csv_response(usage.report(actor(request), query))
            context |= _shown(usage.overview(actor(request), query, counts_all="all" in given), query)
        except Refusal as refusal:
            context["problem"] = explain(refusal)
        return self.render(request, "console/usage.html", "Usage", **context)

    def heading(self, call: Usage) -> str:
        return f"A call to {call.model}"

    def facts(self, call: Usage) -> Mapping[str, Any]:
        run = Run.objects.filter(pk=call.run_id).first()
        cached = f"{call.cache_read_tokens:,} read from cache, {call.cache_write_tokens:,} written"
        was_cached = call.cache_read_tokens or call.cache_write_tokens
        tokens = f"{call.input_tokens:,} in, {call.output_tokens:,} out"
        return {
            "When": formats.dated(call.created_at),
            "For": formats.stacked(_purpose(call.schedule_id, call.schedule_name), call.owner_name or ERASED),
            "Run": formats.link(run, run.job.name) if run else "No longer kept",
            "Agent": call.agent,
            "Tokens": formats.stacked(tokens, was_cached and cached),
            "Cost": formats.dollars(call.cost_usd),
        }


def _purpose(schedule_id: Any, name: str | None) -> str:
    return (name or ERASED) if schedule_id else _UNSCHEDULED


def _filters(query: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Each filter that is set, in words, with the address that drops it."""
    for name in filter(query.get, FILTERS):
        value = shown = query[name]
        if name == "schedule":
            with suppress(ValueError):
                shown = Job.objects.filter(pk=UUID(value)).values_list("name", flat=True).first() or "deleted"
        rest = urlencode({key: each for key, each in query.items() if key != name})
        yield {"name": name, "value": value, "shown": shown, "without": f"?{rest}"}


def _shown(found: usage.Overview, query: Mapping[str, str]) -> dict[str, Any]:
    dearest = max((group["cost_usd"] or 0 for group in found.groups), default=0)
    for group in found.groups:
        group["names"] = [_name(group, by, query) for by in found.by]
        group["percent"] = f"{100 * (group['cost_usd'] or 0) / (dearest or 1):.1f}"
    latest: list[Any] = list(found.calls.order_by("-created_at")[:CALLS_SHOWN])
    for call in latest:
        call.purpose = _purpose(call.schedule_id, call.schedule_name)
    return {
        "found": found,
        "chart": found.days and charts.of_usage(found),
        "latest": latest,
        "has_more": sum(group["calls"] for group in found.groups) < found.total["calls"],
        "address": f"?{urlencode(query)}",
    }


def _name(group: Mapping[str, Any], by: By, query: Mapping[str, str]) -> str:
    """Where a group can be a filter, it links to its own usage."""
    value = group[by]
    if by == By.DAY:
        return f"{value:%a} {value.day} {value:%b %Y}"
    if by == By.SCHEDULE:
        name = _purpose(id := group["schedule_id"], value)
        narrowed = {**query, "by": By.MODEL, by: id}
        return formats.stacked(link(name, **narrowed), group["owner"]) if id else name
    if by == By.MODEL or not value:
        return str(value or ("None" if by == By.AGENT else ERASED))
    if by == By.TENANT and group["tenant_erased_at"]:
        return formats.stacked(value, "erased")
    return link(value, **{**query, "by": By.SCHEDULE, by: value})
