"""Defining agents through the API. No worker runs, so none of these addresses is called."""

import pytest

from tasks_app.models import Agent
from tasks_app.targets.agent import profiles

HELPER = {"name": "helper", "model": "tiny", "base_url": "https://models.example/v1"}
TOOLS = "https://tools.example/mcp"
WITH_SECRETS = HELPER | {
    "base_url": "https://models.example/v1?code=hush-1",
    "model_settings": {
        "temperature": 0.2,
        "extra_headers": {"Gateway-Auth": "hush-2"},
        "extra_body": {"servers": [{"authorization_token": "hush-3", "url": f"{TOOLS}?hush-4"}]},
    },
    "fallbacks": [
        {
            "model": "spare",
            "base_url": "https://spare.example/v1?hush-5",
            "model_settings": {"extra_headers": {"Gateway-Auth": "hush-6"}},
        }
    ],
    "mcp_servers": [{"url": f"{TOOLS}?token=hush-7"}, {"command": "till --token hush-8"}],
}
ON_THE_WORKER = [
    {"mcp_servers": [{"command": "till"}]},
    {"api_key_env": "SECRET_KEY"},
    {"api_key_env": "DATABASE_URL"},
    {"api_key_env": "AWS_SECRET_ACCESS_KEY"},
    {"api_key_env": "SHOP_PASSWORD"},
    {"fallbacks": [{"model": "openai:spare", "api_key_env": "REDIS_URL"}]},
    {"mcp_servers": [{"url": TOOLS, "api_key_env": "SECRET_KEY"}]},
    {"fetch_networks": ["0.0.0.0/0"]},
]


@pytest.fixture
def client(api, operator):
    return api(operator)


def editable(profile):
    return {name: profile[name] for name in profiles.AgentInput().fields}


def test_an_agent_is_created_read_changed_and_deleted(client):
    given = HELPER | {
        "api_key_env": "MODEL_KEY",
        "input_price": 1.5,
        "output_price": 3,
        "tools": ["fetch_url"],
    }
    created = client.post("/agents", given | {"fetch_networks": ["10.0.0.0/8"]})
    assert created.status_code == 201
    assert created.json().items() >= (given | {"tenants": ["default"], "unpriced": False}).items()
    assert client.get("/agents/helper").json() == created.json()
    assert editable(created.json()) == profiles.as_input(Agent.objects.get())

    changed = client.patch("/agents/helper", {"name": "team/aide", "max_steps": 3}).json()
    assert editable(changed) == editable(created.json()) | {"name": "team/aide", "max_steps": 3}
    assert client.get("/agents/helper").status_code == 404

    schedule = {"name": "daily", "cron": "@daily", "agent": "team/aide", "prompt": "Hi"}
    schedule_id = client.post("/schedules", schedule).json()["id"]
    assert client.delete("/agents/team%2Faide").status_code == 409
    client.delete(f"/schedules/{schedule_id}")
    assert client.delete("/agents/team%2Faide").status_code == 204
    assert not Agent.objects.exists()


def test_an_operator_can_list_every_profile_in_full(client):
    inactive = client.post("/agents", HELPER | {"active": False}).json()

    assert client.get("/agents").json()["agents"] == []
    assert client.get("/agents?scope=all").json() == {"agents": [inactive], "next": None}


@pytest.mark.parametrize(
    "bad",
    [
        {"name": "taken"},
        {"name": "helper/"},
        {"name": ".."},
        {"colour": "red"},
        {"tools": ["absent"]},
        {"tools": 7},
        {"model_settings": {"extra_headers": {"Gateway-Auth": "***"}}},
        {"base_url": "https://elsewhere.example/v1?***"},
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(client, bad):
    client.post("/agents", HELPER | {"name": "taken"})
    before = client.post("/agents", HELPER).json()

    for answer in (
        client.post("/agents", HELPER | {"name": "new"} | bad),
        client.patch("/agents/helper", bad),
    ):
        assert (answer.status_code, answer.json()["errors"].keys()) == (400, bad.keys())
    assert (Agent.objects.count(), client.get("/agents/helper").json()) == (2, before)


def test_a_body_that_is_no_object_and_a_name_with_a_nul_are_refused(client):
    client.post("/agents", HELPER)

    assert client.patch("/agents/helper", ["name"]).status_code == 400
    assert client.get("/agents/helper%00").status_code == 404


def test_no_answer_shows_a_secret_and_sending_one_back_loses_none(client):
    agent = profiles.create_agent(WITH_SECRETS)
    # Release 0.1.0 stored a key that was pasted here.
    Agent.objects.update(api_key_env="gsk_hush9hush9hush9hush9")
    shown = client.get("/agents/helper")
    assert shown.json()["model_settings"]["temperature"] == 0.2

    fields = editable(shown.json())
    added = {"url": "https://more.example/mcp"}
    fields["mcp_servers"] = [added, *reversed(fields["mcp_servers"])]
    fields["model_settings"]["temperature"] = 1
    changed = client.patch("/agents/helper", fields)

    assert changed.status_code == 200
    assert "hush" not in shown.text + changed.text + client.get("/agents?scope=all").text
    agent.refresh_from_db()
    assert agent.mcp_servers == [added, *reversed(WITH_SECRETS["mcp_servers"])]
    assert agent.model_settings == WITH_SECRETS["model_settings"] | {"temperature": 1}
    assert (agent.base_url, agent.fallbacks) == (WITH_SECRETS["base_url"], WITH_SECRETS["fallbacks"])
    assert agent.api_key_env == "gsk_hush9hush9hush9hush9"


def test_a_mask_that_could_stand_for_two_secrets_is_refused(client):
    profiles.create_agent(HELPER | {"mcp_servers": [{"url": f"{TOOLS}?one"}, {"url": f"{TOOLS}?two"}]})
    servers = client.get("/agents/helper").json()["mcp_servers"]

    assert client.patch("/agents/helper", {"mcp_servers": servers}).status_code == 200
    assert "in full" in client.patch("/agents/helper", {"mcp_servers": servers[1:]}).json()["detail"]


def test_asterisks_are_ordinary_text_where_nothing_is_masked(client):
    fields = {"instructions": "End with ***", "model_settings": {"stop_sequences": ["***"]}}
    assert client.post("/agents", HELPER | fields).json().items() >= fields.items()


@pytest.mark.parametrize("fields", ON_THE_WORKER)
def test_what_reaches_into_the_worker_needs_the_shell_handler(client, settings, fields):
    before = client.post("/agents", HELPER).json()

    for answer in (
        client.post("/agents", HELPER | {"name": "new"} | fields),
        client.patch("/agents/helper", fields),
    ):
        assert answer.status_code == 403
        assert answer.json()["detail"].startswith(*fields)
        assert "HORUS_SHELL_HANDLER" in answer.text
    assert client.get("/agents?scope=all").json()["agents"] == [before]

    settings.HORUS_SHELL_HANDLER = True
    assert client.patch("/agents/helper", fields).status_code == 200


def test_what_the_command_line_allowed_can_be_kept_or_dropped_but_not_redirected(client):
    profiles.create_agent(HELPER | {"api_key_env": "SHOP_PASSWORD", "mcp_servers": [{"command": "till"}]})

    assert client.patch("/agents/helper", {"max_steps": 3}).status_code == 200
    assert client.patch("/agents/helper", {"base_url": "https://elsewhere.example"}).status_code == 403
    wider = [{"command": "till", "env": ["SECRET_KEY"]}]
    assert client.patch("/agents/helper", {"mcp_servers": wider}).status_code == 403
    assert client.patch("/agents/helper", {"mcp_servers": [], "api_key_env": ""}).status_code == 200


def test_a_deployment_chooses_which_variables_may_be_named(client, settings):
    settings.HORUS_AGENT_KEY_VARIABLES = ("SHOP_*",)

    assert client.post("/agents", HELPER | {"api_key_env": "OPENAI_API_KEY"}).status_code == 403
    assert client.post("/agents", HELPER | {"api_key_env": "SHOP_PASSWORD"}).status_code == 201
