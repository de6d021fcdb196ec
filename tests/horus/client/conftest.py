import django.test
import httpx2
import pytest

from horus.accounts import keys
from horus.client import Client


class InProcess(httpx2.BaseTransport):
    """Hands each request to the real API in this process, and records it."""

    def __init__(self):
        self.requests = []
        self.before_each = lambda request: None

    def handle_request(self, request):
        self.requests.append(request)
        self.before_each(request)
        sent = {name: value for name, value in request.headers.items() if not name.startswith("content-")}
        reply = django.test.Client().generic(
            request.method,
            request.url.raw_path.decode(),
            request.read(),
            request.headers["Content-Type"],
            headers=sent,
        )
        return httpx2.Response(reply.status_code, headers=dict(reply.headers), content=reply.content)


@pytest.fixture
def wire(db):
    return InProcess()


@pytest.fixture
def connect(wire):
    return lambda account: Client("http://testserver", keys.issue(account), transport=wire)


@pytest.fixture
def horus(connect, operator):
    return connect(operator)
