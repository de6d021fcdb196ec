import json
from contextlib import contextmanager
from itertools import count

import anthropic
import openai
import pytest

from horus.core import redis
from tasks_app.targets.agent.profiles import create_agent
from tests.support.waiting import wait_for

KEY = "the-real-key-0123456789"
# A dollar for a thousand tokens, in or out.
PRICES = {"input_price": 1000, "output_price": 1000}


@pytest.fixture
def agents(operator, model_server, monkeypatch):
    """One of each protocol, by the protocol's name."""
    redis.client().flushall()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.openai_url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model_server.anthropic_url)
    return {
        name: create_agent({"name": name, "model": f"{name}:tiny", "tenants": ["*"], **PRICES})
        for name in ("openai", "anthropic")
    }


class Held:
    """A metered run that waits while the test makes its calls, with the model that it was given."""

    def __init__(self, tasks, id, model):
        self._tasks, self.id, self.model = tasks, id, model
        sdk = {"openai": openai.OpenAI, "anthropic": anthropic.Anthropic}[model["protocol"]]
        self.client = sdk(base_url=model["base_url"], api_key=model["api_key"], max_retries=0)

    def chat(self, text="Hello", model="tiny", **options):
        messages = [{"role": "user", "content": text}]
        if self.model["protocol"] == "anthropic":
            return self.client.messages.create(model=model, messages=messages, max_tokens=100, **options)
        return self.client.chat.completions.create(model=model, messages=messages, **options)

    @property
    def run(self):
        return self._tasks.run(self.id)

    @property
    def calls(self):
        return [step for step in self._tasks.trace(self.id)["steps"] if step["type"] == "model"]


@pytest.fixture
def metered(agents, tasks, worker, tmp_path):
    numbers = count()

    @contextmanager
    def hold(meter="openai", **fields):
        path = tmp_path / f"run-{next(numbers)}"
        id = tasks.add(task="lend-model", payload=str(path), meter=meter, **fields)
        worker.begin()
        lent = path.with_suffix(".model")
        wait_for(lent.exists, 60, lambda: tasks.run(id))
        held = Held(tasks, id, json.loads(lent.read_text()))
        try:
            yield held
        finally:
            path.touch()
            worker.wait()
            held.client.close()

    return hold
