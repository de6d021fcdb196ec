"""The route for usage, and the shape that it shares with the command line's JSON."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from tasks_app.api.shapes import RunUsageSerializer
from tasks_app.spending import usage


class UsageTotalSerializer(RunUsageSerializer):
    calls = fields.IntegerField()
    unpriced_calls = fields.IntegerField(help_text="Left out of `cost_usd`, which is null if all are.")


class UsageGroupSerializer(UsageTotalSerializer):
    schedule_id = fields.UUIDField(required=False, allow_null=True)
    schedule = fields.CharField(required=False, allow_null=True, help_text="Null for chats and one-offs.")
    agent = fields.CharField(required=False)
    model = fields.CharField(required=False)
    owner = fields.CharField(required=False, allow_null=True)
    day = fields.DateField(required=False, help_text="In UTC.")

    def to_representation(self, group: dict[str, Any]) -> dict[str, Any]:
        shown = super().to_representation(group)
        return {name: shown[name] for name in group}


class UsageReportSerializer(fields.Serializer[Any]):
    usage = UsageGroupSerializer(many=True)
    total = UsageTotalSerializer()


class UsageReport(APIView):
    @extend_schema(parameters=[usage.UsageQuery], responses=UsageReportSerializer)
    def get(self, request: Request) -> Response:
        """Tokens and cost of the model calls that the caller may see."""
        query = {name: value for name, value in request.query_params.items() if value}
        return Response(UsageReportSerializer(usage.report(caller(request), query)).data)
