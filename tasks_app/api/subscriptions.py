from collections.abc import Iterable
from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from horus.accounts.authentication import caller
from horus.accounts.models import Account
from horus.core import encryption
from horus.core.api.paging import page, page_schema
from horus.core.api.shapes import Shape
from horus.core.outbound.rules import mask
from tasks_app.models import EventType, Subscription
from tasks_app.operations import subscriptions


class SubscriptionSerializer(Shape):
    id = fields.UUIDField()
    owner = fields.CharField(source="owner.name")
    url = fields.SerializerMethodField(help_text="Its query is masked for anyone but the owner.")
    types = fields.ListField(child=fields.ChoiceField(EventType.values))
    created_at = fields.DateTimeField()

    def get_url(self, subscription: Subscription) -> str:
        url: str = encryption.shown(subscription.url)
        return url if subscription.owner_id == self.context["viewer"].pk else mask(url)


class NewSubscriptionSerializer(SubscriptionSerializer):
    secret = fields.CharField(help_text="It signs the events, and is shown only this once.")


def show_subscriptions(found: Iterable[Subscription], viewer: Account) -> list[dict[str, Any]]:
    return list(SubscriptionSerializer(found, many=True, context={"viewer": viewer}).data)


def show_new_subscription(subscription: Subscription) -> dict[str, Any]:
    return dict(NewSubscriptionSerializer(subscription, context={"viewer": subscription.owner}).data)


class SubscriptionList(APIView):
    @page_schema("subscriptions_list", "subscriptions", SubscriptionSerializer)
    def get(self, request: Request) -> Response:
        """An app's own subscriptions, or everyone's for an operator."""
        actor = caller(request)
        found, following = page(request, subscriptions.subscriptions_for(actor))
        return Response({"subscriptions": show_subscriptions(found, actor), "next": following})

    @extend_schema(request=subscriptions.SubscriptionInput, responses={201: NewSubscriptionSerializer})
    def post(self, request: Request) -> Response:
        """Subscribe a URL to events: everyone's for an operator, and its own for an app."""
        created = subscriptions.create_subscription(caller(request), request.data)
        return Response(show_new_subscription(created), status=201, headers={"Cache-Control": "no-store"})


class SubscriptionDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Events that are still queued for it are not sent."""
        subscriptions.delete_subscription(caller(request), id)
        return Response(status=204)
