"""Agents and channels, through the client and the real API."""

from datetime import UTC, datetime

import pytest

from horus.client import NotFound


def test_an_agent_is_defined_used_and_deleted(horus):
    agent = horus.agents.create("sales/Ås v1.0?", "openai:tiny", fallbacks=["openai:spare"])
    assert [agent] == [horus.agents.get(agent.name)] == list(horus.agents.profiles())
    assert agent.fallbacks == [{"model": "openai:spare"}]

    run = horus.conversations.begin(agent.name, "Hello")
    assert list(horus.runs.list(status="queued", since=datetime(2020, 1, 1, tzinfo=UTC))) == [run]

    assert horus.agents.update(agent.name, name="aide", max_steps=3).max_steps == 3
    with pytest.raises(ValueError, match="slash"):
        horus.agents.delete("aide/")
    horus.agents.delete("aide")
    with pytest.raises(NotFound):
        horus.agents.get("aide")


def test_a_channel_is_defined_and_deleted(horus):
    channel = horus.channels.create("ops", "ntfy://ntfy.example/topic", tenants=["*"])
    assert [channel] == [horus.channels.get("ops")] == list(horus.channels.list())

    assert horus.channels.update("ops", name="night").id == channel.id
    horus.channels.delete("night")
    assert list(horus.channels.list()) == []
