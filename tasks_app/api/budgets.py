"""How budgets are shown, and the routes for write-offs. The command line's JSON shares the shapes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.accounts.models import Account, Tenant
from horus.core import clock
from horus.core.api.paging import PageQuery, page, page_schema
from horus.core.api.shapes import Shape
from tasks_app.operations import write_offs
from tasks_app.spending import totals
from tasks_app.spending.budgets import Budget, budgets_on
from tasks_app.spending.totals import Holder, Periods


class BudgetSerializer(Serializer[Any]):
    holder = fields.ChoiceField([holder.value for holder in Holder if holder != Holder.RUN])
    name = fields.CharField(help_text="The holder's.")
    period = fields.ChoiceField(Periods._fields)
    limit_usd = fields.FloatField()
    spent_usd = fields.FloatField(help_text="On calls whose cost is known.")
    reserved_usd = fields.FloatField(help_text="For calls in flight.")
    written_off_usd = fields.FloatField(help_text="For calls that never told their cost. It counts as spent.")
    lifts_at = fields.DateTimeField(help_text="When the next period begins.")


def show_budgets(
    budgets: Sequence[Budget], used: Mapping[str, Periods], now: datetime
) -> list[dict[str, Any]]:
    """Without the serializer, which would be built anew for each schedule of a page."""
    return [
        {
            "holder": budget.holder.value,
            "name": budget.holder_name,
            "period": budget.period,
            "limit_usd": float(budget.limit),
            "spent_usd": float((sums := budget.sums_in(used)).spent),
            "reserved_usd": float(sums.reserved),
            "written_off_usd": float(sums.written_off),
            "lifts_at": clock.iso(budget.lifts_at(now)),
        }
        for budget in budgets
    ]


def show_budgets_on(holders: Sequence[Account | Tenant]) -> list[list[dict[str, Any]]]:
    """Each one's own."""
    each, now = list(map(budgets_on, holders)), clock.now()
    used = totals.read({budget.key for budgets in each for budget in budgets}, now)
    return [show_budgets(budgets, used, now) for budgets in each]


class WriteOffSerializer(Shape):
    id = fields.UUIDField()
    run_id = fields.UUIDField()
    schedule_id = fields.UUIDField(allow_null=True)
    account = fields.CharField(allow_null=True)
    tenant = fields.CharField(allow_null=True)
    cost_usd = fields.FloatField(help_text="What was reserved for the call.")
    created_at = fields.DateTimeField()


class ReleasedSerializer(Serializer[Any]):
    released = fields.IntegerField()
    released_usd = fields.FloatField()


class WriteOffQuery(PageQuery, write_offs.WriteOffChoiceInput):
    pass


class WriteOffList(APIView):
    @page_schema("write_offs_list", "write_offs", WriteOffSerializer, WriteOffQuery)
    def get(self, request: Request) -> Response:
        """What was reserved for calls that never told their cost. For operators."""
        choice = {
            name: value for name, value in request.query_params.items() if name not in PageQuery().fields
        }
        found, following = page(request, write_offs.write_offs_for(caller(request), choice))
        return Response({"write_offs": WriteOffSerializer(found, many=True).data, "next": following})


class WriteOffRelease(APIView):
    @extend_schema(request=write_offs.WriteOffChoiceInput, responses=ReleasedSerializer)
    def post(self, request: Request) -> Response:
        """Give budgets back the write-offs that match all that is given. For operators."""
        return Response(ReleasedSerializer(write_offs.release(caller(request), request.data)).data)
