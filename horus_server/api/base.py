"""What these routes share."""

from drf_spectacular.utils import OpenApiParameter
from rest_framework.permissions import BasePermission, IsAuthenticated
from rest_framework.request import Request
from rest_framework.views import APIView

from horus.accounts import rights
from horus.accounts.authentication import caller

NAME = OpenApiParameter("name", str, OpenApiParameter.PATH)
# For an answer that holds a key or a secret.
NO_STORE = {"Cache-Control": "no-store"}


class IsOperator(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        rights.require_operator(caller(request))
        return True


class OperatorView(APIView):
    """Refuses others before it looks anything up, so they cannot learn which names exist."""

    permission_classes = (IsAuthenticated, IsOperator)
