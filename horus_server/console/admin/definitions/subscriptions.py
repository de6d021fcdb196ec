from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from horus.accounts.models import Account, AccountKind
from horus.core import encryption
from horus.core.outbound.rules import mask
from horus_server.console import fields, formats
from horus_server.console.forms import SecretMakingForm
from horus_server.console.screens import Screen, actor
from tasks_app.models import EventType, Subscription, Task
from tasks_app.operations import subscriptions


class SubscriptionForm(SecretMakingForm):
    advice = "Each event is signed with this secret, by the Standard Webhooks scheme."

    url = fields.text("Each event is sent here in a signed POST.", label="URL", required=True)
    types = forms.MultipleChoiceField(
        label="Events",
        choices=[(name, name) for name in EventType.values],
        initial=EventType.values,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
    )

    def perform(self, actor: Account) -> Subscription:
        given = self.changes()
        id = given.pop("id")
        subscription = subscriptions.create_subscription(actor, given, id)
        self.secret = str(subscription.secret)
        return subscription


@admin.register(Subscription)
class SubscriptionAdmin(Screen):
    list_display = ("address_called", "events", "hears_of", "created")
    list_select_related = ("owner",)
    add_form = SubscriptionForm
    deletion_warning = "Events that are still queued for it are not sent."
    when_empty = "A subscription tells your own system when a task ends, a run asks or a budget is reached."

    def heading(self, subscription: Subscription) -> str:
        return mask(encryption.shown(subscription.url))

    @admin.display(description="URL")
    def address_called(self, subscription: Subscription) -> str:
        return self.heading(subscription)

    def events(self, subscription: Subscription) -> str:
        return "All" if set(subscription.types) == set(EventType.values) else ", ".join(subscription.types)

    @admin.display(description="Owner")
    def hears_of(self, subscription: Subscription) -> str:
        whose = "its own" if subscription.owner.kind == AccountKind.APP else "everyone's"
        return formats.stacked(formats.link(subscription.owner), f"Hears of {whose} work")

    def created(self, subscription: Subscription) -> str:
        return formats.relative(subscription.created_at)

    def facts(self, subscription: Subscription) -> Mapping[str, Any]:
        sent = formats.address(Task, job__subscription_id=subscription.pk)
        return {
            "URL": self.heading(subscription),
            "Events": self.events(subscription),
            "Owner": self.hears_of(subscription),
            "Deliveries": formats.anchor(sent, "All its deliveries"),
            "Created": formats.dated(subscription.created_at),
        }

    def remove(self, request: HttpRequest, subscription: Subscription) -> None:
        subscriptions.delete_subscription(actor(request), subscription.pk)
