"""The routes for webhooks, the inbox and backfills."""

from typing import Any
from uuid import UUID

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiResponse, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.core.errors import Refusal
from schedules import operations
from schedules.api.shapes import BackfillPlanSerializer, BackfillSerializer
from schedules.inbox import hooks
from schedules.inputs import BackfillInput
from schedules.operations import backfills

_RECEIVED = inline_serializer("Received", {"input_id": serializers.UUIDField(allow_null=True)})


class Hook(APIView):
    authentication_classes = permission_classes = throttle_classes = ()

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # A sender's Accept header is no reason to lose its delivery.
        return super().perform_content_negotiation(request, force=True)

    @extend_schema(
        request=OpenApiTypes.ANY,
        responses={202: _RECEIVED, 200: OpenApiResponse(_RECEIVED, "A repeat, or GitHub's ping.")},
    )
    def post(self, request: Request, id: UUID) -> Response:
        """A schedule's webhook. It takes no API key: the request is signed with the webhook's own secret."""
        [outcome] = hooks.receive([(id, request._request)])
        if isinstance(outcome, Refusal):
            raise outcome
        return Response(*outcome.answer)


class Inputs(APIView):
    @extend_schema(responses={200: inline_serializer("Discarded", {"discarded": serializers.IntegerField()})})
    def delete(self, request: Request, id: UUID) -> Response:
        """Discard the inputs that wait in the schedule's inbox."""
        return Response({"discarded": operations.discard_inputs(caller(request), id)})


class Backfill(APIView):
    @extend_schema(responses=BackfillSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """The progress of the schedule's latest backfill."""
        return Response(BackfillSerializer(backfills.progress(caller(request), id)).data)

    @extend_schema(
        request=BackfillInput, responses={201: BackfillPlanSerializer, 200: BackfillPlanSerializer}
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Run every slot of a past range, oldest first."""
        plan = backfills.start(caller(request), id, request.data)
        return Response(BackfillPlanSerializer(plan).data, status=200 if plan["dry_run"] else 201)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        backfills.cancel(caller(request), id)
        return Response(status=204)
