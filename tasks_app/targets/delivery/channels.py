"""Channels: Apprise URLs that an operator has named."""

from collections.abc import Mapping
from typing import Any

from django.core.validators import RegexValidator
from django.db import IntegrityError, transaction
from django.db.models import Q
from django.dispatch import Signal
from rest_framework import serializers

from horus.core.db import bulk
from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.encryption import is_readable, readable
from horus.core.errors import Conflict, ValidationError, or_not_found
from horus.core.inputs import Input, Name
from horus.core.text import MASK
from tasks_app.lifecycle.locks import locked
from tasks_app.models import Channel, Job, Origin
from tasks_app.targets.delivery import services
from tasks_app.targets.delivery.destinations import EMAIL
from tasks_app.targets.delivery.formats import Content

# Sent with `old`, `new` and `job_ids`: the jobs that name the channel, which are locked.
channel_renamed = Signal()


class ChannelInput(Input):
    name = Name(validators=[RegexValidator(r"\A[\w.+-]+\Z", "Use only letters, digits and . + - _")])
    url = Name(4096)
    tenants = serializers.ListField(child=Name(), required=False)

    def validate_name(self, name: str) -> str:
        if name == EMAIL:
            raise ValidationError(f"{EMAIL} means a schedule's owner. Choose another name.")
        return name

    def validate_url(self, url: str) -> str:
        if services.service_at(url) is None:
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
        _rename_in_jobs(old_name, channel.name)
        # A run that ended before its job was locked may have queued one more delivery under the old name.
        _rename_in_jobs(old_name, channel.name)
    return channel


def _save(channel: Channel, fields: Mapping[str, Any]) -> Channel:
    try:
        with transaction.atomic():
            save_fields(channel, fields)
    except IntegrityError:
        raise ValidationError({"name": f"A channel named {channel.name} already exists."}) from None
    return channel


def _rename_in_jobs(old: str, new: str) -> None:
    """Schedules and deliveries name their channels, so a channel's new name is written into them."""
    # Compared here, because SQLite cannot search a JSON list.
    sending = Job.objects.filter(Q(deliver_to__isnull=False) | Q(schedule__alert_to__isnull=False))
    rows = sending.values_list("pk", "deliver_to", "schedule__alert_to")
    job_ids = [id for id, results, alerts in rows if old in (results or ()) or old in (alerts or ())]
    jobs = Job.objects.filter(pk__among=job_ids)
    lists = locked(jobs).values_list("pk", "deliver_to")
    bulk.update(Job, [{"id": id, "deliver_to": renamed(to, old, new)} for id, to in lists if to])
    jobs.filter(origin=Origin.DELIVERY).update(description=f"To {new}")
    channel_renamed.send(None, job_ids=job_ids, old=old, new=new)


def renamed(destinations: list[str] | None, old: str, new: str) -> list[str] | None:
    return destinations and list(dict.fromkeys(new if each == old else each for each in destinations))


def named(name: str) -> Channel:
    return or_not_found(Channel.objects.filter(name=name).first(), f"There is no channel named {name}.")


def shown_url(channel: Channel) -> str:
    """Any part of an Apprise URL but its scheme may be a token."""
    return f"{channel.url.partition('://')[0]}://{MASK}" if is_readable(channel.url) else MASK


def send_test(channel: Channel) -> None:
    if failure := send(channel, Content("A test from Horus", f"The channel `{channel.name}` works.")):
        raise Conflict(failure)


def send(channel: Channel, content: Content) -> str | None:
    """Returns why it was not sent, or None if it was."""
    reason = services.send(readable(channel.url, f"The URL of the channel {channel.name}"), content)
    return reason and f"The channel {channel.name} did not take the message. {reason}"
