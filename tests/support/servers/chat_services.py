"""Stand-ins for chat services on the receiver, which the real Apprise reaches in their place."""

import json
from dataclasses import dataclass

from aiohttp import web
from apprise import Apprise


@dataclass
class Service:
    url: str
    # Where it is sent, and the attribute that points Apprise there with its value, if the URL cannot.
    path: str
    redirect: tuple[str, str] | None
    # The message's text in a request's body.
    text: object
    limit: int


SERVICES = {
    "discord": Service(
        "discord://123456789/discordsecret",
        "/discord/123456789/discordsecret",
        ("notify_url", "/discord"),
        lambda body: body["content"],
        2000,
    ),
    "telegram": Service(
        "tgram://123456789:telegramsecret/42",
        "/bot123456789:telegramsecret/sendMessage",
        ("notify_url", "/bot"),
        lambda body: body["text"],
        4096,
    ),
    "slack": Service(
        "slack://T0KEN/B0KEN/slacksecret",
        "/slack/T0KEN/B0KEN/slacksecret",
        ("webhook_url", "/slack"),
        lambda body: "{title}\n{text}".format(**body["attachments"][0]),
        8000,
    ),
    "google": Service(
        "gchat://space/key/googlesecret",
        "/google",
        ("notify_url", "/google"),
        lambda body: body["text"],
        4096,
    ),
    "mattermost": Service(
        "mmost://{host}/mattermostsecret", "/hooks/mattermostsecret", None, lambda body: body["text"], 4000
    ),
    "rocket": Service(
        "rocket://rocket%2Fsecret@{host}/?mode=webhook",
        "/hooks/rocket/secret",
        None,
        lambda body: body["text"],
        1000,
    ),
    "ntfy": Service(
        "ntfy://{host}/topic?mode=private", "/", None, lambda body: "{title}\n{message}".format(**body), 8000
    ),
}


class Chat:
    """Like the service, it refuses a message that is over its limit."""

    def __init__(self, name, receiver, monkeypatch):
        self._service, self._receiver = SERVICES[name], receiver
        self.url = self._service.url.format(host=f"127.0.0.1:{receiver.port}")
        self.messages, self.bodies = [], []
        if redirect := self._service.redirect:
            monkeypatch.setattr(type(Apprise.instantiate(self.url)), redirect[0], receiver.url(redirect[1]))
        monkeypatch.setattr("apprise.URLBase.throttle", lambda *args, **kwargs: None)
        receiver.script(self._service.path, self._take)

    def refuse(self, status, reply):
        self._receiver.script(self._service.path, (status, None, json.dumps(reply)))

    async def _take(self, request):
        body = await request.json()
        if len(text := self._service.text(body)) > self._service.limit:
            return web.json_response({"description": "The message is too long."}, status=400)
        self.bodies.append(body)
        self.messages.append(text)
        return web.Response(text="ok")
