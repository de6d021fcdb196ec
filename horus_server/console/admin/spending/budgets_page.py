"""The page that lists every budget."""

from typing import Any

from django.contrib import admin
from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from horus.accounts.models import Account, Tenant
from horus.core.text import clean
from horus_server.console.admin.spending.budgets import standings
from schedules.models import Schedule
from tasks_app.models import Job, Origin

PER_PAGE = 20
_HAS_BUDGET = Q(daily_budget_usd__isnull=False) | Q(monthly_budget_usd__isnull=False)


@require_safe
def view(request: HttpRequest) -> HttpResponse:
    search = clean(request.GET.get("q", ""))[:500].strip()
    holders: dict[str, QuerySet[Any]] = {
        "tenants": Tenant.objects.all(),
        "accounts": Account.objects.all(),
        "schedules": Job.objects.filter(origin=Origin.SCHEDULE),
    }
    sections = []
    for kind, rows in holders.items():
        found = rows.filter(_HAS_BUDGET, Q(name__icontains=search) if search else Q())
        ids = found.order_by("name", "pk").values_list("pk", flat=True)
        page = Paginator(ids, PER_PAGE).get_page(request.GET.get(kind))
        if shown := list(page):
            whole = Schedule.objects.select_related("job__agent", "job__owner") if rows.model is Job else rows
            by_id = whole.in_bulk(shown)
            budgets = standings([by_id[id] for id in shown if id in by_id])
            turns = {"Previous": page.number - 1, "Next": page.number + 1}
            links = {
                label: _with(request, kind, number)
                for label, number in turns.items()
                if number in page.paginator.page_range
            }
            budgets.sort(key=lambda each: not each.is_used_up)
            sections.append({"kind": kind, "page": page, "standings": budgets, "links": links})
    context = {"title": "Budgets", "sections": sections, "search": search}
    return TemplateResponse(request, "console/budgets.html", admin.site.each_context(request) | context)


def _with(request: HttpRequest, kind: str, number: int) -> str:
    query = request.GET.copy()
    query[kind] = str(number)
    return f"?{query.urlencode()}#{kind}"
