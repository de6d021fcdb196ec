from uuid import UUID

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response

from horus.accounts.models import Erasure
from horus.core.api.shapes import Shape
from horus_server.api.base import OperatorView
from schedules.erasure import operations

LOCATION = OpenApiParameter(
    "Location", location=OpenApiParameter.HEADER, response=[202], description="The erasure's path."
)


class ErasureSerializer(Shape):
    id = fields.UUIDField()
    kind = fields.ChoiceField(["account", "tenant"])
    status = fields.ChoiceField(["erasing", "finished"])
    created_at = fields.DateTimeField()
    finished_at = fields.DateTimeField(allow_null=True)


def accepted(erasure: Erasure) -> Response:
    location = {"Location": f"/api/erasures/{erasure.pk}"}
    return Response(ErasureSerializer(erasure).data, status=202, headers=location)


class ErasureDetail(OperatorView):
    @extend_schema(responses=ErasureSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """Whether everything has been removed."""
        return Response(ErasureSerializer(operations.get_erasure(id)).data)
