import pytest

from tasks_app.targets.agent import profiles

LOCAL = ("--model", "tiny", "--base-url", "http://127.0.0.1:11434/v1")


def test_an_agent_is_created_changed_and_deleted(horus):
    horus(
        *("agent", "create", "helper", *LOCAL, "--tool", "fetch_url", "--needs-approval", "fetch_url"),
        *(
            "--mcp",
            "https://tools.example/mcp",
            "--mcp-command",
            "serve --quiet",
            "--fallback",
            "openai:gpt-4o",
        ),
        *("--input-price", "0.15", "--output-price", "0.6", "--max-concurrency", 2),
    )
    shown = horus.json("agent", "show", "helper")
    assert shown["mcp_servers"] == [{"url": "https://tools.example/mcp"}, {"command": "serve --quiet"}]
    assert (shown["fallbacks"], shown["input_price"]) == ([{"model": "openai:gpt-4o"}], 0.15)

    horus("agent", "edit", "helper", "--name", "aide", "--mcp", "", "--max-concurrency", "none")
    (listed,) = horus.json("agent", "list")["agents"]
    assert listed == shown | {"name": "aide", "mcp_servers": [], "max_concurrency": None}

    horus("schedule", "create", "brief", "--cron", "@daily", "--profile", "aide", "--prompt", "Hi")
    assert "such as brief" in horus.refused("agent", "delete", "aide")
    horus("schedule", "delete", "brief")
    horus("agent", "delete", "aide")
    assert horus.json("agent", "list") == {"agents": []}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--model", "llama3.2"), "--base-url"),
        ((*LOCAL, "--tool", "nosuch"), "no tool named nosuch"),
        ((*LOCAL, "--api-key-env", "sk-secret"), "not its value"),
        ((*LOCAL, "--input-price", "1"), "both an input price and an output price"),
        ((*LOCAL, "--mcp-command", "serve 'open"), "No closing quotation"),
    ],
)
def test_a_wrong_agent_is_refused_with_the_cause(horus, options, cause):
    assert cause in horus.refused("agent", "create", "helper", *options)
    assert horus.json("agent", "list") == {"agents": []}


def test_a_schedule_takes_destinations_and_budgets_and_gives_them_up(horus):
    profiles.create_agent({"name": "helper", "model": "openai:gpt-4o"})
    horus("channel", "create", "ops", "json://127.0.0.1/topic")
    created = horus.json(
        *("schedule", "create", "brief", "--cron", "@daily", "--agent", "helper", "--prompt", "Hi"),
        *("--deliver-to", "ops", "--alert-to", "https://shop.example/alerts", "--gate", "echo"),
        *("--max-cost", "0.05", "--daily-budget", "$1.50", "--remember", 3, "--jitter", 60),
    )
    names = ("deliver_to", "alert_to", "gate", "max_cost_usd", "daily_budget_usd", "remember", "jitter_secs")
    assert [created[name] for name in names] == [
        ["ops"],
        ["https://shop.example/alerts"],
        "echo",
        0.05,
        1.5,
        3,
        60,
    ]
    edited = horus.json(
        "schedule", "edit", "brief", "--deliver-to", "", "--daily-budget", "none", "--gate", ""
    )
    assert [edited[name] for name in names] == [[], created["alert_to"], None, 0.05, None, 3, 60]


def test_a_channel_is_tried_and_its_secret_is_never_shown(horus, receiver):
    horus("channel", "create", "ops", "json://127.0.0.1/old")
    horus("channel", "edit", "ops", "--url", receiver.url("/s3cret").replace("http:", "json:"))
    horus("channel", "test", "ops")
    assert [request.json["title"] for request in receiver.requests] == ["A test from Horus"]
    assert horus.json("channel", "list")["channels"] == [
        {"name": "ops", "url": "json://***", "tenants": ["default"]}
    ]
    assert "Apprise cannot use it" in horus.refused("channel", "create", "bad", "nonsense://x")
    horus("channel", "delete", "ops")
    assert horus.refused("channel", "test", "ops") == "There is no channel named ops."


def test_an_operator_sets_the_budgets_of_tenants_and_accounts(horus, owner):
    horus("tenant", "edit", "default", "--monthly-budget", 100)
    horus("account", "edit", "owner", "--daily-budget", 2)
    owner.refresh_from_db()
    assert (owner.tenant.monthly_budget_usd, owner.daily_budget_usd) == (100, 2)
    assert "no tenant named" in horus.refused("tenant", "edit", "nosuch", "--daily-budget", 1)
    assert "--daily-budget" in horus.refused("tenant", "edit", "default", "--daily-budget", "-1")


def test_model_settings_are_checked_for_the_model_and_its_fallbacks(horus):
    create = ("agent", "create", "helper", "--model", "openai:gpt-4o")
    fallback = '{"model": "openai:gpt-4o-mini", "model_settings": {"max_tokens": 9}}'
    assert "no setting named temprature" in horus.refused(*create, "--model-settings", '{"temprature": 0}')
    assert "Leave out max_tokens" in horus.refused(*create, "--fallback", fallback)

    horus(*create, "--model-settings", '{"temperature": 0}', "--no-resume", "--requests-per-minute", "30")
    shown = horus.json("agent", "show", "helper")
    assert (shown["model_settings"], shown["resume"]) == ({"temperature": 0}, False)
    assert (shown["requests_per_minute"], shown["context_tokens"]) == (30, None)

    horus("agent", "edit", "helper", "--model-settings", "{}")
    assert horus.json("agent", "show", "helper")["model_settings"] == {}
