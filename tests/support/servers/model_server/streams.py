"""Server-sent events, written one at a time."""

import asyncio
import json
import re

from aiohttp import web


def words(text):
    return re.findall(r"\S+\s*|\s+", text or "")


class Stream(web.StreamResponse):
    def __init__(self, events, answer=None, request=None):
        super().__init__(headers={"Content-Type": "text/event-stream"})
        self._events, self._answer, self._request = list(events), answer, request

    async def send(self, http_request):
        await self.prepare(http_request)
        try:
            for number, event in enumerate(self._events):
                if self._answer and number == self._answer.breaks_after:
                    http_request.transport.abort()
                    break
                name = f"event: {event['type']}\n" if "type" in event else ""
                data = event if event == "[DONE]" else json.dumps(event)
                await self.write(f"{name}data: {data}\n\n".encode())
                if self._answer and self._answer.pause:
                    await asyncio.sleep(self._answer.pause)
        except (ConnectionError, asyncio.CancelledError):
            if self._request:
                self._request.abandoned = True
        return self
