"""Importing modules that are slow to load, or make a model's client as they do."""

import os
import sys

import pytest
from django.db import connection

from horus.sdk import declarations, loading
from tasks_app.targets.agent.profiles import create_agent, update_agent
from tasks_app.targets.handler import catalog
from tests.support.plans import Plan

DECLARES = "import horus, os\nhorus.task(__name__)(lambda ctx, payload: None)\n"


@pytest.fixture
def load(monkeypatch, tmp_path):
    catalog.load_modules()
    monkeypatch.setattr(declarations, "HANDLERS", {})
    monkeypatch.syspath_prepend(tmp_path)
    # Set first, so that it is put back as it was.
    monkeypatch.setenv("OPENAI_API_KEY", "")
    monkeypatch.delenv("OPENAI_API_KEY")
    (tmp_path / "imported_first.py").write_text(DECLARES)

    def load(source):
        (tmp_path / "makes_a_client.py").write_text(f"import imported_first\n{DECLARES}{source}")
        loading.import_modules(["makes_a_client"])
        return sys.modules["makes_a_client"]

    yield load
    del sys.modules["makes_a_client"], sys.modules["imported_first"]


def test_a_client_needs_no_key_and_each_handler_is_declared_once(load):
    load("import openai\nopenai.OpenAI()")

    assert declarations.HANDLERS.keys() == {"makes_a_client", "imported_first"}
    assert "OPENAI_API_KEY" not in os.environ


def test_a_module_keeps_the_key_that_it_loads_itself(load):
    module = load("key = os.environ.setdefault('OPENAI_API_KEY', 'its own')")

    assert module.key == os.environ["OPENAI_API_KEY"] == "its own"


@pytest.mark.parametrize("field", ["task", "gate", "tools"])
def test_modules_are_first_loaded_before_a_transaction_begins(operator, monkeypatch, field):
    agent, depths = create_agent({"name": "helper", "model": "openai:tiny"}), []
    loaded = catalog._loaded()
    monkeypatch.setattr(catalog, "_loaded", lambda: depths.append(len(connection.atomic_blocks)) or loaded)
    if field == "tools":
        update_agent(agent, {"tools": ["fetch_url"]})
    elif field == "gate":
        Plan(operator, cron="@daily", agent="helper", prompt="Hello", gate="echo")
    else:
        Plan(operator, cron="@daily", task="echo")

    assert depths[0] == len(connection.atomic_blocks)
