import json
from itertools import count

import pytest
from django.test import Client

from tests.support import engine
from tests.support.plans import Plan

SECRET = "only-for-tests"


class Hooked(Plan):
    """A schedule with a webhook and no clock, unless the fields say otherwise."""

    def __init__(self, owner, **fields):
        super().__init__(owner, **{"cron": None, "webhook": "token", "webhook_secret": SECRET, **fields})

    def post(self, body, content_type="application/json", **headers):
        data = body if isinstance(body, bytes) else json.dumps(body)
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return Client().generic("POST", f"/api/hooks/{self.id}", data, content_type, headers=headers)

    def send(self, body, content_type="application/json", **headers):
        return self.post(body, content_type, Authorization=f"Bearer {SECRET}", **headers)

    def accept(self, *bodies):
        assert [self.send(body).status_code for body in bodies] == [202] * len(bodies)

    @property
    def inputs(self):
        """Those of its tasks, once all that is due has run."""
        drain()
        return [task.input for task in self.tasks]


def drain():
    for round in count():
        assert round < 500
        if not engine.work():
            return


@pytest.fixture
def hooked(time, operator):
    return Hooked(operator)
