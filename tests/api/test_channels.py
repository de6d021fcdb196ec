"""Defining channels through the API. No worker runs, so nothing is sent."""

import pytest

from tasks_app.models import Channel

URL = "ntfy://ntfy.example/hush"


@pytest.fixture
def client(api, operator):
    return api(operator)


def test_a_channel_is_created_read_changed_and_deleted_and_its_url_is_never_shown(client):
    created = client.post("/channels", {"name": "ops", "url": URL})
    assert created.status_code == 201
    assert created.json().items() >= {"name": "ops", "url": "ntfy://***", "tenants": ["default"]}.items()
    assert client.get("/channels/ops").json() == created.json()
    assert client.get("/channels").json() == {"channels": [created.json()], "next": None}

    schedule = {"name": "daily", "cron": "@daily", "task": "echo", "deliver_to": ["ops"]}
    schedule_id = client.post("/schedules", schedule).json()["id"]
    changed = client.patch("/channels/ops", {"name": "night", "url": "ntfy://***", "tenants": ["*"]})
    assert changed.json() == created.json() | {"name": "night", "tenants": ["*"]}
    assert Channel.objects.get().url == URL
    assert client.get(f"/schedules/{schedule_id}").json()["deliver_to"] == ["night"]

    assert "hush" not in client.patch("/channels/night", {"url": f"{URL}-2"}).text
    assert Channel.objects.get().url == f"{URL}-2"
    assert client.delete("/channels/night").status_code == 204
    assert client.get("/channels/night").status_code == 404


@pytest.mark.parametrize(
    "bad",
    [
        {"name": "taken"},
        {"name": "email"},
        {"name": ".."},
        {"url": "hush"},
        {"url": "json://[hush"},
        {"url": "json://***"},
        {"url": None},
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(client, bad):
    client.post("/channels", {"name": "taken", "url": URL})
    before = client.post("/channels", {"name": "ops", "url": URL}).json()

    for answer in (
        client.post("/channels", {"name": "new", "url": URL} | bad),
        client.patch("/channels/ops", bad),
    ):
        assert (answer.status_code, answer.json()["errors"].keys()) == (400, bad.keys())
        assert "hush" not in answer.text
    assert (Channel.objects.count(), client.get("/channels/ops").json()) == (2, before)


@pytest.mark.parametrize(
    "url",
    [
        "workflows://flows.example/flow/signature?template={file}",
        "mailtos://me:word@mail.example?pgpprv={file}",
        "fcm://project/device?keyfile={file}",
    ],
)
def test_a_url_that_reads_a_file_needs_the_shell_handler(client, settings, tmp_path, url):
    (file := tmp_path / "file.json").write_text("{}")
    fields = {"name": "ops", "url": url.format(file=file)}

    refused = client.post("/channels", fields)
    assert (refused.status_code, "HORUS_SHELL_HANDLER" in refused.text) == (403, True)
    settings.HORUS_SHELL_HANDLER = True
    assert client.post("/channels", fields).status_code == 201


def test_a_template_that_the_service_keeps_is_no_file(client):
    url = "sendgrid://key:me@shop.example?template=d-1234"
    assert client.post("/channels", {"name": "ops", "url": url}).status_code == 201
