"""A warning about an expression reaches whoever typed it, by every way in."""

from django.test import Client

from tests.cli.conftest import horus  # noqa: F401

QUARTZ = "0 0 9 ? * 2-6"
OFFER = "MON-FRI"


def test_the_api_warns_of_previews_schedules_and_entries(api, operator):
    client = api(operator)
    made = client.post("/schedules", {"name": "a", "cron": QUARTZ, "task": "echo"}).json()
    entry = {"name": "b", "cron": QUARTZ, "handler_url": "https://shop.example/cron"}

    (warning,) = made["warnings"]
    assert OFFER in warning
    assert client.post("/schedules/preview", {"cron": QUARTZ}).json()["warnings"] == [warning]
    assert client.post("/entries", entry).json() == {"ok": True, "warnings": [f"b: {warning}"]}
    assert client.patch(f"/schedules/{made['id']}", {"cron": "0 0 9 ? * MON-FRI"}).json()["warnings"] == []


def test_the_commands_warn(horus, tmp_path):  # noqa: F811
    file = tmp_path / "horus.yaml"
    file.write_text(f"schedules: [{{name: b, cron: '{QUARTZ}', task: echo}}]")

    assert OFFER in horus("schedule", "preview", QUARTZ).err
    assert OFFER in horus("schedule", "create", "a", "--cron", QUARTZ, "--task", "echo").err
    assert OFFER in horus("schedule", "show", "a").out
    assert "SUN" in horus("schedule", "edit", "a", "--cron", "0 9 ? * 1").err
    assert OFFER in horus("apply", file, "--dry-run").err


def test_the_console_warns_in_the_preview_and_on_the_schedules_page(api, operator):
    made = api(operator).post("/schedules", {"name": "a", "cron": QUARTZ, "task": "echo"}).json()
    console = Client()
    console.force_login(operator)

    assert OFFER in console.get("/admin/schedules/schedule/preview/", {"cron": QUARTZ}).text
    assert OFFER in console.get(f"/admin/schedules/schedule/{made['id']}/change/").text
