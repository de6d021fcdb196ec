"""The route for usage, and the shape that it shares with the command line's JSON."""

from collections.abc import Mapping
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.accounts.models import Account
from horus.core.api.paging import query_of
from tasks_app.api.shapes import RunUsageSerializer
from tasks_app.spending import usage
from tasks_app.spending.usage_csv import as_csv

FILTERS = ("tenant", "owner", "schedule", "agent")


class UsageTotalSerializer(RunUsageSerializer):
    calls = fields.IntegerField()
    unpriced_calls = fields.IntegerField(help_text="Left out of `cost_usd`, which is null if all are.")


class UsageGroupSerializer(UsageTotalSerializer):
    schedule_id = fields.UUIDField(required=False, allow_null=True)
    schedule = fields.CharField(required=False, allow_null=True, help_text="Null for chats and one-offs.")
    agent = fields.CharField(required=False)
    model = fields.CharField(required=False)
    owner = fields.CharField(required=False, allow_null=True)
    tenant = fields.CharField(required=False, allow_null=True)
    tenant_erased_at = fields.DateTimeField(required=False, allow_null=True)
    day = fields.DateField(required=False, help_text="In UTC.")

    def to_representation(self, group: dict[str, Any]) -> dict[str, Any]:
        shown = super().to_representation(group)
        return {name: shown[name] for name in group}


class UsageReportSerializer(fields.Serializer[Any]):
    usage = UsageGroupSerializer(many=True)
    total = UsageTotalSerializer()
    days = UsageGroupSerializer(many=True, required=False, help_text="In an overview, the same calls by day.")
    counted_since = fields.DateTimeField(required=False, help_text="If an overview left out earlier calls.")


class FormatQuery(fields.Serializer[Any]):
    format = fields.ChoiceField(["json", "csv"], default="json", help_text="Errors are always JSON.")
    overview = fields.BooleanField(
        default=False, help_text="The first 50 groups, of the latest 20,000 calls."
    )


def csv_response(report: dict[str, Any]) -> HttpResponse:
    download = {"Content-Disposition": 'attachment; filename="usage.csv"'}
    return HttpResponse(as_csv(report), "text/csv; charset=utf-8", headers=download)


def _overview(actor: Account, query: Mapping[str, Any]) -> dict[str, Any]:
    found = usage.overview(actor, query)
    cut = {"counted_since": found.cut_at} if found.cut_at else {}
    return {"usage": found.groups, "total": found.total, "days": found.days, **cut}


class UsageReport(APIView):
    @extend_schema(
        parameters=[usage.UsageQuery, FormatQuery],
        responses={(200, "application/json"): UsageReportSerializer, (200, "text/csv"): str},
    )
    def get(self, request: Request) -> HttpResponse:
        """Tokens and cost of the model calls that the caller may see."""
        form = query_of(request, FormatQuery)
        # An empty filter is refused: taken for none, it would put everybody's calls on one invoice.
        given = request.query_params.items()
        query = {name: value for name, value in given if name not in form and (value or name in FILTERS)}
        if form["format"] == "csv":
            return csv_response(usage.report(caller(request), query))
        report = (_overview if form["overview"] else usage.report)(caller(request), query)
        return Response(UsageReportSerializer(report).data)

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # Whoever asks for CSV may accept nothing else, and DRF's only renderer is JSON's.
        wants_csv = request.query_params.get("format") == "csv"
        return super().perform_content_negotiation(request, force or wants_csv)
