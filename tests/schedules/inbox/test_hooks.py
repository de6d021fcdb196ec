"""What the route that is open to the world accepts, and what it makes of a body."""

import hmac
import json
import time as wall_clock
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from django.db import connection
from django.test import Client, RequestFactory
from django.test.utils import CaptureQueriesContext
from standardwebhooks import Webhook

from schedules.inbox import hooks
from schedules.models import InboxItem, Receipt
from tasks_app.models import Task
from tests.schedules.inbox.conftest import SECRET, Hooked
from tests.support import engine
from tests.support.plans import Plan

FORM = "application/x-www-form-urlencoded"
STANDARD_SECRET = "whsec_" + "c2VjcmV0" * 4


def github_signature(body, secret=SECRET):
    return "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()


def standard_headers(body, id="msg_1", age=0, secret=STANDARD_SECRET):
    sent_at = datetime.now(UTC) - timedelta(seconds=age)
    signature = Webhook(secret).sign(id, sent_at, body)
    return {
        "webhook_id": id,
        "webhook_timestamp": str(int(sent_at.timestamp())),
        "webhook_signature": signature,
    }


def stripe_header(body, *secrets, age=0):
    from stripe import WebhookSignature

    sent_at = int(wall_clock.time()) - age
    signed = [WebhookSignature._compute_signature(f"{sent_at}.{body.decode()}", secret) for secret in secrets]
    header = ",".join([f"t={sent_at}", *(f"v1={signature}" for signature in signed), "v0=ignored"])
    assert WebhookSignature.verify_header(body.decode(), header, secrets[0])
    return header


def test_the_example_in_githubs_docs_is_accepted_and_an_altered_one_is_not(time, operator):
    plan = Hooked(operator, webhook="github", webhook_secret="It's a Secret to Everybody")
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

    assert plan.post(b"Hello, World?", "text/plain", X_Hub_Signature_256=signature).status_code == 401
    assert plan.post(b"Hello, World!", "text/plain").status_code == 401
    assert plan.post(b"Hello, World!", "text/plain", X_Hub_Signature_256="é").status_code == 401
    assert plan.post(b"Hello, World!", "text/plain", X_Hub_Signature_256=signature).status_code == 202
    assert plan.inputs == ["Hello, World!"]


def test_githubs_ping_starts_nothing_its_form_is_its_json_and_a_redelivery_is_known(time, operator):
    plan, event = Hooked(operator, webhook="github"), {"action": "opened", "title": "a+b & ü"}

    def deliver(body, content_type, name, id):
        signature = github_signature(body)
        return plan.post(
            body, content_type, X_Hub_Signature_256=signature, X_GitHub_Event=name, X_GitHub_Delivery=id
        )

    form = urlencode({"payload": json.dumps(event)}).encode()
    assert plan.post({}, X_GitHub_Event="ping").status_code == 401
    assert deliver(b'{"zen": "Keep it simple."}', "application/json", "ping", "0").status_code == 200
    first = deliver(json.dumps(event).encode(), "application/json", "pull_request", "1")
    assert deliver(form, FORM, "pull_request", "2").status_code == 202
    again = deliver(form, FORM, "pull_request", "1")

    assert (first.status_code, again.status_code, again.json()) == (202, 200, first.json())
    assert plan.inputs == [event, event]


def test_stripes_signatures_hold_during_a_rotation_and_not_when_stale_or_altered(time, operator):
    plan, body = Hooked(operator, webhook="stripe"), b'{"id": "evt_1",\n "type": "charge.succeeded"}'

    def status(header, sent=body):
        return plan.post(sent, Stripe_Signature=header).status_code

    assert status(stripe_header(body, "another")) == 401
    assert status(stripe_header(body, SECRET, age=310)) == 401
    assert status(stripe_header(body, SECRET, age=-310)) == 401
    assert status(stripe_header(body, SECRET), body.replace(b"\n", b"")) == 401
    assert status(stripe_header(body, SECRET).replace("v1=", "v0=")) == 401
    assert [status(header) for header in ("", "t=,v1=", "t=" + "9" * 5000, "t=²")] == [401] * 4
    assert status(stripe_header(body, "old", SECRET, age=290)) == 202
    # Stripe signs each try anew.
    assert status(stripe_header(body, SECRET, "new")) == 200
    assert plan.inputs == [json.loads(body)]


def test_standard_webhooks_own_library_is_accepted(time, operator):
    plan, body = Hooked(operator, webhook="standard", webhook_secret=STANDARD_SECRET), b'{"n": 1}'

    assert plan.post(body, **standard_headers(body, age=310)).status_code == 401
    assert plan.post(body, **standard_headers(body, secret="whsec_b3RoZXI=")).status_code == 401
    assert plan.post(b'{"n": 2}', **standard_headers(body)).status_code == 401
    assert plan.post(body, **standard_headers(body) | {"webhook_id": "msg_2"}).status_code == 401
    assert plan.post(body, **standard_headers(body) | {"webhook_timestamp": "nan"}).status_code == 401
    assert [plan.post(body, **standard_headers(body, id)).status_code for id in "aab"] == [202, 200, 202]
    assert plan.inputs == [{"n": 1}] * 2


def test_a_bad_request_is_neither_parsed_nor_written_and_tells_nothing_of_other_schedules(hooked, operator):
    plain = Plan(operator)
    with CaptureQueriesContext(connection) as queries:
        unknown, unhooked = (Client().post(f"/api/hooks/{id}") for id in (uuid4(), plain.id))
        forged = hooked.post(b"{not json", Authorization="Bearer guess")

    assert (unknown.status_code, unknown.content) == (unhooked.status_code, unhooked.content)
    assert (unknown.status_code, forged.status_code) == (404, 401)
    assert [query["sql"].split()[0] for query in queries] == ["SELECT"] * 3


@pytest.mark.parametrize(
    ("body", "content_type", "input"),
    [
        (b'{"b": 1e2, "a": 18446744073709551617}', "application/json", {"b": 100.0, "a": 2**64 + 1}),
        (b'\xef\xbb\xbf{"a": "\\u0000 \\ud800"}', "application/cloudevents+json", {"a": "\ufffd \ufffd"}),
        (b"a=1&b=%C3%BC&b=+", FORM, {"a": "1", "b": ["ü", " "]}),
        (
            b'--x\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--x--',
            "multipart/form-data; boundary=x",
            {"a": "1"},
        ),
        (b"<a>\xfc</a>", "text/xml; charset=latin-1", "<a>ü</a>"),
        (b"false", "application/json", False),
        (b"", "application/json", None),
    ],
)
def test_what_a_body_becomes(hooked, body, content_type, input):
    assert hooked.send(body, content_type, Accept="text/html").status_code == 202
    assert hooked.inputs == [input]


@pytest.mark.parametrize(
    ("body", "content_type", "status", "cause"),
    [
        (b'"' + b"x" * (256 * 1024 - 1) + b'"', "application/json", 413, "256 KB"),
        (b"\n" * 200_000, "text/plain", 413, "256 KB"),
        (b"[" * 65 + b"]" * 65, "application/json", 400, "nested at most 64"),
        (b"[" * 200_000, "application/json", 400, "nested at most 64"),
        (b'{"a": ', "application/json", 400, "not valid JSON"),
        (b"\xff\xd8", "image/jpeg", 400, "not text"),
        (b"a=1&" * 2000, FORM, 400, "form cannot be read"),
    ],
    ids=range(7),
)
def test_a_body_that_cannot_be_an_input_is_refused_by_name(hooked, body, content_type, status, cause):
    answer = hooked.send(body, content_type)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True)
    assert not InboxItem.objects.exists()


def test_an_idempotency_key_holds_for_three_days_and_for_its_own_schedule(time, hooked, operator):
    first = hooked.send(1, Idempotency_Key="k")
    assert Hooked(operator).send(1, Idempotency_Key="k").status_code == 202
    assert hooked.inputs == [1]
    time.advance(days=3, seconds=-1)
    assert hooked.send(2, Idempotency_Key="k").json() == first.json()
    time.advance(seconds=2)
    assert hooked.send(3, Idempotency_Key="k").status_code == 202

    assert hooked.inputs == [1, 3]
    hooks.prune_receipts(time.now)
    assert Receipt.objects.get().job_id == hooked.id


def test_a_full_inbox_refuses_with_one_alert_and_still_knows_a_repeat(time, operator, monkeypatch):
    monkeypatch.setattr(hooks, "MOST_WAITING", 3)
    plan = Hooked(operator, alert_to=["https://ops.example/alerts"])
    plan.send(0, Idempotency_Key="k")
    plan.accept(1, 2)

    refused = plan.send(3)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "60")
    assert plan.send(0, Idempotency_Key="k").status_code == 200
    engine.work()
    assert [plan.send(number).status_code for number in (4, 5)] == [202, 429]

    assert plan.inputs == [0, 1, 2, 4]
    alerts = Task.objects.filter(trigger="delivery").order_by("pk").values_list("job__name", flat=True)
    assert [name.split(" ", 1)[1] for name in alerts] == ["has a full inbox", "has recovered"]


def test_requests_that_are_stored_together_are_judged_as_if_one_by_one(time, operator, monkeypatch):
    monkeypatch.setattr(hooks, "MOST_WAITING", 2)
    one, other = Hooked(operator), Hooked(operator)

    def call(plan, body, key, secret=SECRET):
        headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": key}
        return plan.id, RequestFactory().post("/", json.dumps(body), "application/json", headers=headers)

    first, forged, elsewhere, repeat, second, refused = hooks.receive(
        [
            call(one, 1, "a"),
            call(one, 2, "b", "a guess"),
            call(other, 3, "a"),
            call(one, 4, "a"),
            call(one, 5, "b"),
            call(one, 6, "c"),
        ]
    )

    assert [each.is_stored for each in (first, elsewhere, second)] == [True] * 3
    assert repeat == (first.input_id, False)
    assert (forged.status_code, refused.status_code) == (401, 429)
    assert (one.inputs, other.inputs) == ([1, 5], [3])


def test_a_generated_secret_is_shown_once_and_outlasts_edits(api, operator):
    client = api(operator)
    made = client.post("/schedules", {"name": "hook", "webhook": "standard", "task": "echo"}).json()
    path = f"/schedules/{made['id']}"
    assert made["webhook_url"].endswith(f"/api/hooks/{made['id']}")

    edited = client.patch(path, {"webhook": "token", "webhook_secret": None, "cron": ""})
    assert edited.json()["webhook_secret"] is client.get(path).json()["webhook_secret"] is None
    signed = {"HTTP_AUTHORIZATION": f"Bearer {made['webhook_secret']}"}
    assert api(None).post(f"/hooks/{made['id']}", 1, **signed).status_code == 202
    assert client.patch(path, {"webhook_secret": "my own"}).json()["webhook_secret"] is None
    assert api(None).post(f"/hooks/{made['id']}", 1, **signed).status_code == 401
    assert "base64" in client.patch(path, {"webhook": "standard"}).json()["detail"]
    assert client.patch(path, {"webhook": None}).json()["webhook_url"] is None
