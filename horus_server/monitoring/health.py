"""The health routes. They need no key."""

from importlib.metadata import version
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.core import clock
from tasks_app.leases import liveness

VERSION = version("horus-scheduler")


class HealthSerializer(serializers.Serializer[Any]):
    status = serializers.CharField()
    version = serializers.CharField()
    scheduler = serializers.ChoiceField(["ok", "disabled", "stalled"])


def _look() -> tuple[dict[str, str], str | None]:
    # Asked even where firing is off, because it also proves that the database answers.
    cause = liveness.why_stalled(clock.now())
    scheduler = "disabled" if liveness.firing_is_disabled() else "stalled" if cause else "ok"
    return {"status": "ok", "version": VERSION, "scheduler": scheduler}, cause


class Health(APIView):
    authentication_classes = permission_classes = ()

    @extend_schema(responses=HealthSerializer)
    def get(self, request: Request) -> Response:
        """200 while the database answers."""
        return Response(_look()[0])


class SchedulerHealth(Health):
    @extend_schema(responses=HealthSerializer)
    def get(self, request: Request) -> Response:
        """503 with the cause when no beat is alive, or queued work has no live worker."""
        report, cause = _look()
        if report["scheduler"] == "stalled":
            return Response({**report, "status": "stalled", "detail": cause}, status=503)
        return Response(report)
