from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from horus.accounts import keys
from horus.accounts.models import ApiKey
from horus.accounts.operations import existing_account
from horus.core.api.paging import page, page_schema
from horus.core.errors import or_not_found
from horus_server.api.base import NAME, NO_STORE, OperatorView
from horus_server.api.shapes import IssuedKeySerializer, KeySerializer


@extend_schema(parameters=[NAME])
class KeyList(OperatorView):
    @page_schema("accounts_keys_list", "keys", KeySerializer)
    def get(self, request: Request, name: str) -> Response:
        """Those that have not been revoked."""
        found, following = page(request, existing_account(name).keys.filter(revoked_at=None))
        return Response({"keys": KeySerializer(found, many=True).data, "next": following})

    @extend_schema(request=keys.KeyInput, responses={201: IssuedKeySerializer})
    def post(self, request: Request, name: str) -> Response:
        stored, key = keys.create(existing_account(name), request.data)
        return Response({**KeySerializer(stored).data, "key": key}, status=201, headers=NO_STORE)


class KeyDetail(OperatorView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Revoke it."""
        key = ApiKey.objects.filter(pk=id, revoked_at=None).first()
        keys.revoke(or_not_found(key, "There is no such key."))
        return Response(status=204)
