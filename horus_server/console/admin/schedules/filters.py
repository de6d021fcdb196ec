from typing import Any

from django.contrib.admin import SimpleListFilter
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from horus.accounts.models import Account, Tenant
from horus_server.console.lists import States
from schedules.triggers.clock.timing import NEVER
from tasks_app.models import Agent

SUSPENDED = Q(enabled=False, suspended_reason__isnull=False)
FAILING = Q(enabled=True, failed_run_id__isnull=False)
# Such a schedule is suspended only when it is next to run.
OWNER_INACTIVE = Q(owner_id__in=Account.objects.exclude(is_active=True, tenant__is_active=True).values("pk"))
_ENDED = Q(next_run_at=NEVER, webhook=None, after=None) & ~Q(cron="")
_MOST_CHOICES = 100


class ScheduleStates(States):
    states = {
        "active": Q(enabled=True) & ~_ENDED & ~OWNER_INACTIVE,
        "failing": FAILING,
        "paused": Q(enabled=False, suspended_reason__isnull=True),
        "suspended": SUSPENDED,
        "owner inactive": Q(enabled=True) & OWNER_INACTIVE,
        "ended": Q(enabled=True) & _ENDED & ~OWNER_INACTIVE,
    }


class ByName(SimpleListFilter):
    """Offers the first names. The page of any other agent or tenant links to its schedules."""

    among: type[Agent | Tenant]

    def matching(self, name: str) -> Q:
        raise NotImplementedError

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        names = self.among.objects.order_by("name").values_list("name", flat=True)[:_MOST_CHOICES]
        return [(name, name) for name in names]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return queryset.filter(self.matching(name)) if (name := self.value()) else queryset


class ByAgent(ByName):
    title = parameter_name = "agent"
    among = Agent

    def matching(self, name: str) -> Q:
        return Q(job__agent__name=name)


class ByTenant(ByName):
    title = parameter_name = "tenant"
    among = Tenant

    def matching(self, name: str) -> Q:
        # The schedule's copy of its owner spares each count a join to the jobs.
        return Q(owner_id__in=Account.objects.filter(tenant__name=name).values("pk"))
