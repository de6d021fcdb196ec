"""The routes for tenants' named secrets. The command line's JSON shares the shape."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.core.api.paging import page, page_schema
from horus.core.api.shapes import Shape
from tasks_app.operations import secrets


class SecretSerializer(Shape):
    name = fields.CharField()
    created_at = fields.DateTimeField()
    updated_at = fields.DateTimeField(help_text="When its value was last set.")


class SecretList(APIView):
    @page_schema("secrets_list", "secrets", SecretSerializer)
    def get(self, request: Request, name: str) -> Response:
        """A tenant's secrets, without their values. For operators."""
        found, following = page(request, secrets.secrets_of(caller(request), name))
        return Response({"secrets": SecretSerializer(found, many=True).data, "next": following})


class SecretDetail(APIView):
    @extend_schema(
        operation_id="secrets_set",
        request=secrets.SecretInput,
        responses={200: SecretSerializer, 201: SecretSerializer},
    )
    def put(self, request: Request, name: str, secret: str) -> Response:
        """Create a secret (201) or replace its value (200). It is 409 while there is no key to encrypt it."""
        saved, is_new = secrets.set_secret(caller(request), name, secret, request.data)
        return Response(SecretSerializer(saved).data, status=201 if is_new else 200)

    @extend_schema(operation_id="secrets_delete", responses={204: None})
    def delete(self, request: Request, name: str, secret: str) -> Response:
        """Runs that need it fail from then on. For operators."""
        secrets.delete_secret(caller(request), name, secret)
        return Response(status=204)
