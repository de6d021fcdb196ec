from schedules import audit
from schedules.models import Change
from schedules.operations import entries


def changes():
    return list(Change.objects.order_by("pk").values_list("actor", "way", "action", "fields"))


def test_each_change_is_recorded_with_who_and_how_but_no_value(time, api, owner, manager, client):
    created = api(owner).post("/schedules", {"name": "job", "cron": "@daily", "task": "echo"})
    path = f"/schedules/{created.json()['id']}"
    api(owner).patch(path, {"cron": "0 0 * * *"})
    api(owner).patch(path, {"cron": "wrong"})
    client.force_login(manager)
    client.patch(f"/api{path}", {"enabled": False, "payload": "s3cret"}, "application/json")
    api(manager).delete(path)

    assert changes() == [
        ("owner", "api", "created", []),
        ("manager", "console", "paused", ["enabled", "payload"]),
        ("manager", "api", "deleted", []),
    ]
    time.advance(days=366)
    audit.prune(time.now)
    assert changes() == []


def test_registering_an_entry_again_is_no_change(shop):
    for _ in range(2):
        entries.register(shop, {"name": "sync", "cron": "@daily", "task": "echo"})
    assert changes() == [("shop", "python", "created", [])]
