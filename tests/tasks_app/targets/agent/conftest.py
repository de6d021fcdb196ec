import pytest


@pytest.fixture(params=["chat", "responses", "anthropic"])
def model(request, assistant, monkeypatch):
    """Puts the agent on each wire format in turn, and returns the name to script."""
    monkeypatch.setenv("OPENAI_BASE_URL", assistant.server.openai_url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", assistant.server.anthropic_url)
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-openai")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-anthropic")
    hosted = {"responses": "openai:gpt-4o", "anthropic": "anthropic:claude-haiku-4-5"}.get(request.param)
    if hosted:
        assistant.profile(model=hosted, base_url="")
    return hosted.partition(":")[2] if hosted else "tiny"
