from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from horus.accounts import roles
from horus.core.api.paging import NumberedPageQuery, page, page_schema
from horus_server.api.base import NAME, OperatorView
from horus_server.api.shapes import RoleSerializer, show_role


class RoleList(OperatorView):
    @page_schema("roles_list", "roles", RoleSerializer, NumberedPageQuery)
    def get(self, request: Request) -> Response:
        """Those that were defined, or given to an account."""
        found, following = page(request, roles.all_roles())
        return Response({"roles": list(map(show_role, found)), "next": following})

    @extend_schema(request=roles.NewRole, responses={201: RoleSerializer})
    def post(self, request: Request) -> Response:
        return Response(show_role(roles.create_role(request.data)), status=201)


@extend_schema(parameters=[NAME])
class RoleDetail(OperatorView):
    @extend_schema(responses=RoleSerializer)
    def get(self, request: Request, name: str) -> Response:
        return Response(show_role(roles.existing_role(name)))

    @extend_schema(request=roles.RoleChanges, responses=RoleSerializer)
    def patch(self, request: Request, name: str) -> Response:
        return Response(show_role(roles.update_role(roles.existing_role(name), request.data)))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """Every account that holds it loses it."""
        roles.delete_role(roles.existing_role(name))
        return Response(status=204)
