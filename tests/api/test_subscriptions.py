import io
import json

import pytest
from django.core.management import CommandError, call_command

from tasks_app.models import EventType, Subscription
from tasks_app.operations import subscriptions

URL = "https://shop.example/cron/events"


def test_the_secret_is_shown_once_and_the_query_only_to_its_owner(api, shop, operator):
    created = api(shop).post("/subscriptions", {"url": f"{URL}?key=1", "types": ["task.failed"] * 2})
    shown = created.json()
    assert created.status_code == 201 and shown.pop("secret").startswith("whsec_")
    assert (shown["owner"], shown["url"], shown["types"]) == ("shop", f"{URL}?key=1", ["task.failed"])

    assert api(shop).get("/subscriptions").json() == {"subscriptions": [shown], "next": None}
    assert api(operator).get("/subscriptions").json()["subscriptions"] == [shown | {"url": f"{URL}?***"}]
    assert [api(shop).delete(f"/subscriptions/{shown['id']}").status_code for _ in range(2)] == [204, 404]


def test_an_app_cannot_reach_an_operators_subscription(api, shop, operator):
    created = api(operator).post("/subscriptions", {"url": URL}).json()
    assert created["types"] == EventType.values
    assert api(shop).get("/subscriptions").json()["subscriptions"] == []
    assert api(shop).delete(f"/subscriptions/{created['id']}").status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({}, 400, "url: This field is required"),
        ({"url": "ftp://shop.example/cron"}, 400, "url: "),
        ({"url": f"{URL}\0"}, 400, "url: NUL"),
        ({"url": f"{URL}?***"}, 400, "url: Give the query"),
        ({"url": "https://other.example/"}, 403, "allowed prefixes"),
        ({"url": URL, "types": []}, 400, "types: "),
        ({"url": URL, "types": "task.failed"}, 400, "types: "),
        ({"url": URL, "types": ["task.exploded"]}, 400, "task.exploded"),
        ({"url": URL, "types": [{}]}, 400, "types.0"),
        ({"url": URL, "secret": "mine"}, 400, "secret: Unknown field"),
    ],
)
def test_bad_input_is_refused_by_its_cause(api, shop, body, status, cause):
    refused = api(shop).post("/subscriptions", body)
    assert refused.status_code == status and cause in refused.json()["detail"]
    assert not Subscription.objects.exists()


def test_an_account_has_only_so_many(api, shop, monkeypatch):
    monkeypatch.setattr(subscriptions, "MOST", 2)
    assert [api(shop).post("/subscriptions", {"url": URL}).status_code for _ in range(3)] == [201, 201, 400]


def test_the_command_subscribes_lists_and_deletes(shop, operator):
    def horus(*arguments):
        call_command("subscription", *arguments, stdout=(out := io.StringIO()), stderr=io.StringIO())
        return out.getvalue()

    secret = horus("create", URL, "--type", "run.paused", "--owner", "shop").strip()
    assert secret == Subscription.objects.get().secret
    (shown,) = json.loads(horus("list", "--json"))["subscriptions"]
    assert (shown["owner"], shown["types"]) == ("shop", ["run.paused"])
    assert URL in horus("list") and secret not in horus("list")
    with pytest.raises(CommandError, match=r"--type.*nope"):
        horus("create", URL, "--type", "nope")
    horus("delete", shown["id"])
    assert not Subscription.objects.exists()
