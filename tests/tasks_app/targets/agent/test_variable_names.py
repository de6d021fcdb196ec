import json
import random
import string

import pytest

from tasks_app.model_calls.providers.clients import NoKey, key_of
from tasks_app.model_calls.providers.variable_names import is_variable_name, key_variables
from tasks_app.models import Agent
from tests.cli.conftest import horus  # noqa: F401
from tests.horus_server.console.conftest import console  # noqa: F401

KEY = "gsk_abc123def456ghi789"
BASE_62 = string.ascii_letters + string.digits
PLACES = [
    ("--api-key-env", "api_key_env", KEY),
    ("--api-key-env", "api_key_env", f"sk-{KEY}"),
    ("--api-key-secret", "api_key_secret", f"sk-{KEY}"),
    ("--fallback", "fallbacks", [{"model": "openai:x", "api_key_secret": KEY}]),
    ("--fallback", "fallbacks", [{"model": "openai:x", "api_key_env": KEY}]),
    ("--mcp", "mcp_servers", [{"url": "https://tools.example/mcp", "api_key_env": KEY}]),
    ("--mcp", "mcp_servers", [{"command": "tools", "env": ["HOME", KEY]}]),
    ("--mcp", "mcp_servers", [{"command": "tools", "env": [f"TOKEN={KEY}"]}]),
    ("--mcp", "mcp_servers", [{"command": "tools", "env": {"TOKEN": KEY}}]),
]


def test_ordinary_names_are_names():
    names = (
        "OPENAI_API_KEY groq_key hf_token hf_token2 gsk_key sk_live_key _k K8S_S3_V2_KEY myOpenAiApiKeyV2 "
        "myCompanyOpenAiApiKey2 OPENAIAPIKEYFORPRODUCTION2024 AZURE_OPENAI_GPT4O_EASTUS2_API_KEY_20240101 "
        "anthropicProductionApiKeyForTheBillingTeam services__openai__0__apikey"
    )
    assert [name for name in names.split() if not is_variable_name(name)] == []


@pytest.mark.parametrize(
    ("prefix", "alphabet", "length"),
    [
        ("gsk_", BASE_62, 52),
        ("hf_", string.ascii_letters, 34),
        ("AIza", BASE_62 + "_", 35),
        ("", BASE_62, 32),
        ("", "0123456789abcdef", 32),
        ("new_vendor_", string.ascii_lowercase + string.digits, 48),
    ],
)
def test_keys_are_not_names(prefix, alphabet, length):
    chance = random.Random(1)
    keys = [prefix + "".join(chance.choices(alphabet, k=length)) for _ in range(1000)]
    # Without a known prefix, a rare key reads like words.
    assert sum(map(is_variable_name, keys)) <= (0 if prefix in ("gsk_", "hf_", "AIza") else 20)


def test_a_variable_that_is_set_is_a_name_however_it_looks(monkeypatch):
    monkeypatch.setenv(KEY, "value")
    assert is_variable_name(KEY)


@pytest.mark.parametrize(("option", "field", "value"), PLACES)
def test_a_pasted_key_is_refused_and_not_repeated(horus, console, tmp_path, option, field, value):  # noqa: F811
    agent, is_text = {"name": "helper", "model": "openai:x"}, isinstance(value, str)
    file = tmp_path / "horus.yaml"
    file.write_text(json.dumps({"agents": [agent | {field: value}]}))
    typed = value if is_text else json.dumps(value[0])
    page = console.post("/admin/tasks_app/agent/add/", agent | {field: value if is_text else f"[{typed}]"})

    for answer in (
        horus.refused("agent", "create", "helper", "--model", "openai:x", option, typed),
        horus.refused("apply", file),
        page.text,
    ):
        assert KEY not in answer
        assert "not its value" in answer or "a list" in answer
    assert not Agent.objects.exists()


def test_a_key_that_is_already_stored_is_not_shown(horus, console, tmp_path):  # noqa: F811
    agent = Agent.objects.create(
        name="helper",
        model="openai:x",
        api_key_env=KEY,
        fallbacks=[{"model": "openai:y", "api_key_env": KEY}],
        mcp_servers=[{"command": "tools", "env": ["TOOLS_TOKEN", KEY]}],
    )
    assert key_variables(agent) == {"***", "TOOLS_TOKEN"}
    with pytest.raises(NoKey, match="looks like a key") as error:
        key_of(KEY)
    assert KEY not in str(error.value)

    file = tmp_path / "horus.yaml"
    file.write_text(json.dumps({"agents": [{"name": "helper", "model": "openai:x"}]}))
    for shown in (
        console.get(f"/admin/tasks_app/agent/{agent.pk}/change/").text,
        console.get(f"/admin/tasks_app/agent/{agent.pk}/edit/").text,
        horus("agent", "show", "helper").out,
        horus("export").out,
        horus("apply", file).out,
    ):
        assert KEY not in shown
        assert "***" in shown
    assert Agent.objects.get().api_key_env == ""
