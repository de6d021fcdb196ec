"""Takes handlers' requests, finds the run that each belongs to, and refuses what cannot be priced."""

import asyncio
import re

import orjson
from aiohttp import web

from horus.core.text import cut
from tasks_app.targets.handler.meter.apis import PRICED
from tasks_app.targets.handler.meter.metered_run import MeteredRun
from tasks_app.targets.handler.meter.refusals import Refused

# As much as Anthropic takes.
MAX_REQUEST_MEGABYTES = 32

_MODELS = r"GET /v1/models(/\w[\w.:-]*)?"
_FREE = {
    "openai": re.compile(rf"{_MODELS}|POST /v1/responses/input_tokens"),
    "anthropic": re.compile(rf"{_MODELS}|POST /v1/messages/count_tokens"),
}


class Server:
    def __init__(self) -> None:
        # By token.
        self.runs: dict[str, MeteredRun] = {}
        app = web.Application(client_max_size=MAX_REQUEST_MEGABYTES * 2**20)
        app.router.add_route("*", "/{path:.*}", self._handle)
        app.on_response_prepare.append(_close_unless_synchronous)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        self._starting = asyncio.Lock()

    async def start(self) -> None:
        async with self._starting:
            if not self._runner.addresses:
                await self._runner.setup()
                await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()

    def url_for(self, protocol: str) -> str:
        """OpenAI's SDK expects the version in its base URL, and Anthropic's adds it."""
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}{'/v1' * (protocol == 'openai')}"

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        token = (
            request.headers.get("x-api-key") or request.headers.get("authorization", "").rpartition(" ")[2]
        )
        if (run := self.runs.get(token)) is None:
            is_anthropic = "anthropic-version" in request.headers or request.path.startswith("/v1/messages")
            refusal = Refused(401, "Horus's meter honours a handler's key only while its run is under way.")
            return refusal.response("anthropic" if is_anthropic else "openai")
        with run.call_in_flight():
            try:
                return await _route(run, request)
            except Refused as refusal:
                return refusal.response(run.upstream.protocol)


async def _close_unless_synchronous(request: web.Request, response: web.StreamResponse) -> None:
    """An async client would keep its connection for the next run, whose event loop cannot use it."""
    # OpenAI's and Anthropic's SDKs send this header.
    if request.headers.get("x-stainless-async") != "false":
        response.force_close()
        response.headers["connection"] = "close"


async def _route(run: MeteredRun, request: web.Request) -> web.StreamResponse:
    protocol, route = run.upstream.protocol, f"{request.method} {request.path}"
    if _FREE[protocol].fullmatch(route):
        return await run.pass_on_free(request, await _read(request))
    if (api := PRICED[protocol].get(route)) is None:
        offered = ", ".join(PRICED[protocol])
        raise Refused(404, f"Horus cannot price {cut(route, 200)}. For this agent it passes on {offered}.")
    try:
        body = orjson.loads(sent := await _read(request))
    except ValueError as error:
        raise Refused(400, f"The request is not JSON: {error}.") from None
    model = body.get("model") if isinstance(body, dict) else None
    if not (isinstance(model, str) and 0 < len(model) <= 200 and model.isprintable()):
        raise Refused(400, "The request must be a JSON object that names its model.")
    if body.get("background"):
        raise Refused(400, "Horus cannot price a response that is made in the background.")
    return await run.pass_on(request, api(body, sent))


async def _read(request: web.Request) -> bytes:
    try:
        if (request.content_length or 0) <= request.client_max_size:
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except (web.RequestPayloadError, ConnectionError):
        raise Refused(400, "The request's body could not be read.") from None
    raise Refused(413, f"The request is larger than the {MAX_REQUEST_MEGABYTES} MB that Horus passes on.")
