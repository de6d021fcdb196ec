"""Who the caller is, what they may do, and what they may still spend."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from horus.accounts import operations, rights
from horus.accounts.authentication import caller
from horus_server.api.shapes import AccountSerializer, show_accounts
from tasks_app.api.budgets import BudgetSerializer, show_budgets_on
from tasks_app.targets.handler import published


class AccountRightsSerializer(Serializer[Any]):
    can_schedule = fields.BooleanField()
    can_manage_tenant = fields.BooleanField()
    is_operator = fields.BooleanField()
    max_schedules = fields.IntegerField(allow_null=True, help_text="Null is no limit.")


class MeSerializer(Serializer[Any]):
    account = AccountSerializer()
    rights = AccountRightsSerializer()
    budgets = BudgetSerializer(many=True, help_text="The account's, and then its tenant's.")
    handlers = fields.ListField(child=fields.CharField(), help_text="Those that the caller may schedule.")
    acting_operator = fields.CharField(allow_null=True, help_text="Who sent Horus-Account, if anyone did.")


class Me(APIView):
    @extend_schema(responses=MeSerializer)
    def get(self, request: Request) -> Response:
        account = caller(request)
        (shown,), (of_tenant,) = show_accounts([account]), show_budgets_on([account.tenant])
        return Response(
            {
                "account": shown,
                "rights": {
                    "can_schedule": rights.can_schedule(account),
                    "can_manage_tenant": rights.can_view_tenant(account),
                    "is_operator": account.is_operator,
                    "max_schedules": rights.limit_of(account),
                },
                "budgets": shown["budgets"] + of_tenant,
                "handlers": published.usable_handlers(account),
                "acting_operator": account.acting_operator and account.acting_operator.name,
            }
        )

    @extend_schema(request=operations.Preferences, responses=MeSerializer)
    def patch(self, request: Request) -> Response:
        operations.set_preferences(caller(request), request.data)
        return self.get(request)
