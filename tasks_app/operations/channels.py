"""What a caller of the API may do with channels."""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core.api.masking import unmasked
from horus.core.api.paths import check_addressable
from horus.core.errors import PermissionDenied
from tasks_app.models import Channel
from tasks_app.targets.delivery import channels, services


def channels_for(actor: Account) -> QuerySet[Channel]:
    rights.require_operator(actor)
    return Channel.objects.all()


def get(actor: Account, name: str) -> Channel:
    rights.require_operator(actor)
    return channels.named(name)


def create(actor: Account, data: Any) -> Channel:
    rights.require_operator(actor)
    return channels.create_channel(_checked(data, Channel()))


def update(actor: Account, name: str, data: Any) -> Channel:
    channel = get(actor, name)
    return channels.update_channel(channel, _checked(data, channel))


def delete(actor: Account, name: str) -> None:
    get(actor, name).delete()


def _checked(data: Any, channel: Channel) -> dict[str, Any]:
    fields = unmasked(data, {"url": channel.url}, {"url": channels.shown_url(channel)})
    if isinstance(name := fields.get("name"), str) and name.strip():
        check_addressable(name.strip())
    url = fields.get("url")
    if isinstance(url, str) and not settings.HORUS_SHELL_HANDLER and services.names_a_file(url.strip()):
        cause = "It names a file. Use `horus channel`, or turn HORUS_SHELL_HANDLER on."
        raise PermissionDenied({"url": cause})
    return fields
