"""The server: it records each request, and picks the reply."""

import asyncio
import inspect
import resource
import socket
import threading
from collections.abc import Callable
from functools import partial

from aiohttp import web

from tests.support.servers.model_server import (
    anthropic_protocol,
    bedrock_protocol,
    google_protocol,
    openai_protocols,
)
from tests.support.servers.model_server.replies import Fail, Hang, Overflow, Reply, Say
from tests.support.servers.model_server.request import Request
from tests.support.servers.model_server.streams import Stream

OPEN_FILES = 4096
PROTOCOLS = {
    "chat": openai_protocols,
    "responses": openai_protocols,
    "embeddings": openai_protocols,
    "anthropic": anthropic_protocol,
    "google": google_protocol,
    "bedrock": bedrock_protocol,
}
ROUTES = {
    "/v1/chat/completions": "chat",
    "/api/v1/chat/completions": "chat",  # OpenRouter
    "/openai/v1/chat/completions": "chat",  # Azure
    "/openai/deployments/{model}/chat/completions": "chat",
    "/v1/responses": "responses",
    "/v1/embeddings": "embeddings",
    "/v1/messages": "anthropic",
    "/v1beta/models/{model}:generateContent": "google",
    "/model/{model}/converse": "bedrock",
    "/model/{model}/converse-stream": "bedrock",
}


def objection_to(request: Request) -> Fail | None:
    """What the hosted providers refuse, whatever the script says."""
    if "/deployments/" in request.url.path and "api-version" not in request.url.query:
        return Fail(404, message="Resource not found")
    for declaration in request.declarations:
        schema = declaration.get("parameters") or declaration.get("input_schema") or {}
        if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            return Fail(
                400, message="A schema may not have oneOf, anyOf, allOf, enum or not at the top level."
            )
    return None


class ModelServer:
    """Serves from a background thread for the length of a `with` block."""

    def __init__(self):
        self.requests: list[Request] = []
        # By model. A request with more `tokens` gets an Overflow, and uses up no scripted reply.
        self.windows: dict[str, int] = {}
        self._scripts = {}

    def script(self, model: str, *replies: Reply | Callable[[Request], Reply]) -> None:
        """Replace the model's replies. The last one repeats. A callable may be async, but not block."""
        self._scripts[model] = list(replies)

    def calls(self, model: str) -> list[Request]:
        return [request for request in self.requests if request.model == model]

    def __enter__(self):
        # Common defaults of 256 and 1024 open files leave no room for a thousand connections.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES, hard)
            )
        listener = socket.create_server(("127.0.0.1", 0), backlog=OPEN_FILES)
        self.url = self.anthropic_url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.openai_url = f"{self.url}/v1"
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(
            target=self._loop.run_until_complete,
            args=[self._serve(listener)],
            name="model-server",
            daemon=True,
        )
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener):
        app = web.Application(client_max_size=64 * 2**20)
        app.add_routes(web.post(path, partial(self._handle, name)) for path, name in ROUTES.items())
        app.router.add_get("/v1/models", partial(self._answer, {"object": "list", "data": [{"id": "tiny"}]}))
        app.router.add_post("/v1/messages/count_tokens", partial(self._answer, {"input_tokens": 7}))
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=OPEN_FILES).start()
        await self._stopping.wait()
        await runner.cleanup()

    async def _answer(self, body, http_request):
        return web.json_response(body)

    async def _handle(self, wire_format, http_request):
        body = await http_request.json()
        model = http_request.match_info.get("model") or body["model"]
        request = Request(wire_format, http_request.rel_url, model, http_request.headers, body)
        replies = self._scripts.get(request.model) or [Say()]
        if request.model in self.windows and request.tokens > self.windows[request.model]:
            replies = [Overflow(self.windows[request.model])]
        if objection := objection_to(request):
            replies = [objection]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        self.requests.append(request)
        try:
            if callable(reply) and inspect.isawaitable(reply := reply(request)):
                reply = await reply
            await (asyncio.Future() if isinstance(reply, Hang) else asyncio.sleep(reply.delay))
        except asyncio.CancelledError:
            request.abandoned = True
            raise
        response = PROTOCOLS[wire_format].render(reply, request)
        return await response.send(http_request) if isinstance(response, Stream) else response
