from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from horus.accounts import operations
from horus.accounts.models import Tenant
from horus.core.api.paging import NumberedPageQuery, page, page_schema
from horus_server.api.base import NAME, OperatorView
from horus_server.api.erasures import LOCATION, ErasureSerializer, accepted
from horus_server.api.shapes import TenantSerializer, show_tenants
from schedules.erasure.operations import erase_tenant


class TenantList(OperatorView):
    @page_schema("tenants_list", "tenants", TenantSerializer, NumberedPageQuery)
    def get(self, request: Request) -> Response:
        found, following = page(request, Tenant.objects.all())
        return Response({"tenants": show_tenants(found), "next": following})

    @extend_schema(request=operations.NewTenant, responses={201: TenantSerializer})
    def post(self, request: Request) -> Response:
        return Response(show_tenants([operations.create_tenant(request.data)])[0], status=201)


@extend_schema(parameters=[NAME])
class TenantDetail(OperatorView):
    @extend_schema(responses=TenantSerializer)
    def get(self, request: Request, name: str) -> Response:
        return Response(show_tenants([operations.existing_tenant(name)])[0])

    @extend_schema(request=operations.TenantChanges, responses=TenantSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """409 if it would leave no active operator."""
        tenant = operations.update_tenant(operations.existing_tenant(name), request.data)
        return Response(show_tenants([tenant])[0])

    @extend_schema(parameters=[LOCATION], responses={202: ErasureSerializer})
    def delete(self, request: Request, name: str) -> Response:
        """Stop its work, and begin to erase it with its accounts. 409 if no active operator would be left."""
        return accepted(erase_tenant(operations.existing_tenant(name), request.query_params.dict()))
