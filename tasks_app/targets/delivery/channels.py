"""Channels: Apprise URLs that an operator has named. Apprise is slow to import, so it loads on first use."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django.core.validators import RegexValidator
from django.db import IntegrityError, transaction
from rest_framework import serializers

from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.errors import Conflict, NotFound, ValidationError
from horus.core.inputs import Input, Name
from horus.core.text import MASK
from tasks_app.models import Channel
from tasks_app.targets.delivery.destinations import EMAIL
from tasks_app.targets.delivery.renaming import follow_rename

if TYPE_CHECKING:
    from apprise import NotifyBase


class ChannelInput(Input):
    name = Name(validators=[RegexValidator(r"\A[\w.+-]+\Z", "Use only letters, digits and . + - _")])
    url = Name(4096)
    tenants = serializers.ListField(child=Name(), required=False)

    def validate_name(self, name: str) -> str:
        if name == EMAIL:
            raise ValidationError(f"{EMAIL} means a schedule's owner. Choose another name.")
        return name

    def validate_url(self, url: str) -> str:
        if _service(url) is None:
            raise ValidationError(
                "Apprise cannot use it. Write, for example, ntfy://host/topic or slack://TOKEN."
            )
        return url


def create_channel(data: Mapping[str, Any]) -> Channel:
    return _save(Channel(), ChannelInput.check(data))


@transaction.atomic
def update_channel(channel: Channel, data: Mapping[str, Any]) -> Channel:
    lock_and_reread(channel)
    old_name = channel.name
    _save(channel, ChannelInput.check(data, partial=True))
    if channel.name != old_name:
        follow_rename(old_name, channel.name)
    return channel


def _save(channel: Channel, fields: Mapping[str, Any]) -> Channel:
    try:
        with transaction.atomic():
            save_fields(channel, fields)
    except IntegrityError:
        raise ValidationError({"name": f"A channel named {channel.name} already exists."}) from None
    return channel


def named(name: str) -> Channel:
    channel = Channel.objects.filter(name=name).first()
    if channel is None:
        raise NotFound(f"There is no channel named {name}.")
    return channel


def shown_url(channel: Channel) -> str:
    """Any part of an Apprise URL but its scheme may be a token."""
    return f"{channel.url.partition('://')[0]}://{MASK}"


def send_test(channel: Channel) -> None:
    if not send(channel, "A test from Horus", f"The channel {channel.name} works."):
        raise Conflict(f"The channel {channel.name} did not take the message. Check its URL and its service.")


def send(channel: Channel, subject: str, text: str) -> bool:
    from apprise import Apprise, NotifyFormat

    service = _service(channel.url)
    if service is None:
        return False
    # Apprise escapes text for the services that read markup, once it is told that this is text.
    return bool(Apprise(service).notify(text, title=subject, body_format=NotifyFormat.TEXT))


def _service(url: str) -> "NotifyBase | None":
    from apprise import Apprise

    # Its warnings quote URLs and replies.
    logging.getLogger("apprise").disabled = True
    return Apprise.instantiate(url)
