"""The routes for channels."""

from collections.abc import Iterator
from typing import TypedDict

from typing_extensions import Unpack

from horus.client import shapes
from horus.client.connection import name_segment
from horus.client.routes import PAGE_SIZE, Routes


class ChannelOptions(TypedDict, total=False):
    tenants: list[str]


class ChannelChanges(ChannelOptions, total=False):
    name: str
    url: str


class Channels(Routes):
    """For operators."""

    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Channel]:
        return self._api.items(shapes.Channel, "/channels", "channels", page_size)

    def get(self, name: str) -> shapes.Channel:
        return self._api.call(shapes.Channel, "GET", f"/channels/{name_segment(name)}")

    def create(self, name: str, url: str, **fields: Unpack[ChannelOptions]) -> shapes.Channel:
        """`url` is an Apprise URL. It is never shown again."""
        return self._api.call(shapes.Channel, "POST", "/channels", {"name": name, "url": url, **fields})

    def update(self, name: str, /, **changes: Unpack[ChannelChanges]) -> shapes.Channel:
        """What is left out stays as it is. The keyword `name` renames it."""
        return self._api.call(shapes.Channel, "PATCH", f"/channels/{name_segment(name)}", changes)

    def delete(self, name: str) -> None:
        self._api.delete(f"/channels/{name_segment(name)}")
