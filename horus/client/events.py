"""Subscriptions, and the check of an event that one has been sent."""

from collections.abc import Iterable, Iterator, Mapping

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from horus.client.connection import Id, segment
from horus.client.errors import HorusError
from horus.client.routes import PAGE_SIZE, Routes
from horus.client.shapes import Event, NewSubscription, Subscription


class InvalidEvent(HorusError):
    """The request is not an event that was signed with this secret in the last five minutes."""


def verify_event(body: bytes | str, headers: Mapping[str, str], secret: str) -> Event:
    """Give the request's body as it arrived, and the secret of its subscription."""
    webhook = Webhook(secret)
    try:
        return Event.model_validate(webhook.verify(body, dict(headers.items())))
    # The library lets ValueError out for a malformed signature, and for a body that is not text.
    except (WebhookVerificationError, ValueError) as error:
        raise InvalidEvent(f"The event was refused: {error}") from None


class Subscriptions(Routes):
    """For operators, who hear of everyone's work, and for apps, which hear of their own."""

    def create(self, url: str, types: Iterable[str] | None = None) -> NewSubscription:
        """To every type, unless some are given. Keep its `secret`: it is shown only this once."""
        body = {"url": url} if types is None else {"url": url, "types": [*types]}
        return self._api.call(NewSubscription, "POST", "/subscriptions", body)

    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[Subscription]:
        return self._api.items(Subscription, "/subscriptions", "subscriptions", page_size)

    def delete(self, id: Id) -> None:
        self._api.delete(f"/subscriptions/{segment(id)}")
