from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts import operations, rights
from horus.accounts.authentication import caller
from horus.accounts.models import Account, AccountKind, Tenant
from horus.core.api.paging import NumberedPageQuery, page, page_schema, query_of
from horus.core.api.schema import ErrorSerializer
from horus.core.inputs import Name
from horus_server.api.base import NAME, NO_STORE, OperatorView
from horus_server.api.erasures import LOCATION, ErasureSerializer, accepted
from horus_server.api.shapes import AccountSerializer, SigningSecretSerializer, show_accounts
from schedules.erasure.operations import TransferInput, erase_account


class AccountQuery(NumberedPageQuery):
    tenant = Name(required=False, source="tenant__name")
    kind = serializers.ChoiceField(AccountKind.values, required=False)


class NewAccount(operations.NewAccount):
    def validate_tenant(self, name: str) -> str:
        # The route of a tenant named `acme/` would be that of `acme`.
        if not Tenant.objects.filter(name=name).exists():
            operations.PATH_SEGMENT(name)
        return name


class AccountList(OperatorView):
    @page_schema("accounts_list", "accounts", AccountSerializer, AccountQuery)
    def get(self, request: Request) -> Response:
        query = query_of(request, AccountQuery)
        accounts = Account.objects.filter(
            **{name: query[name] for name in query.keys() - {"limit", "cursor"}}
        )
        found, following = page(request, accounts.select_related("tenant").prefetch_related("groups"))
        return Response({"accounts": show_accounts(found), "next": following})

    @extend_schema(request=NewAccount, responses={201: AccountSerializer})
    def post(self, request: Request) -> Response:
        NewAccount.check(request.data)
        return Response(show_accounts([operations.create_account(request.data)])[0], status=201)


@extend_schema(parameters=[NAME])
class AccountDetail(OperatorView):
    @extend_schema(responses=AccountSerializer)
    def get(self, request: Request, name: str) -> Response:
        return Response(show_accounts([operations.existing_account(name)])[0])

    @extend_schema(request=operations.AccountChanges, responses=AccountSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """A list replaces the stored one. 409 if it would leave no active operator."""
        account = operations.update_account(operations.existing_account(name), request.data)
        return Response(show_accounts([account])[0])

    @extend_schema(parameters=[TransferInput, LOCATION], responses={202: ErasureSerializer})
    def delete(self, request: Request, name: str) -> Response:
        """Stop its work, and begin to erase it. 409 if no active operator would be left."""
        return accepted(erase_account(operations.existing_account(name), request.query_params.dict()))


@extend_schema(parameters=[NAME])
class SigningSecret(APIView):
    @extend_schema(responses={200: SigningSecretSerializer, 409: ErrorSerializer})
    def get(self, request: Request, name: str) -> Response:
        """For operators, and for an app itself. 409 if its encryption key is missing."""
        rights.require_signing_secret(caller(request), name)
        return Response({"secret": operations.existing_account(name).signing_secret}, headers=NO_STORE)


@extend_schema(parameters=[NAME])
class SigningSecretRotation(APIView):
    @extend_schema(request=None, responses=SigningSecretSerializer)
    def post(self, request: Request, name: str) -> Response:
        """Make a new one. Both sign for a day. For operators, and for an app itself."""
        rights.require_signing_secret(caller(request), name)
        account = operations.existing_account(name)
        operations.rotate_secret(account)
        return Response({"secret": account.secret}, headers=NO_STORE)
