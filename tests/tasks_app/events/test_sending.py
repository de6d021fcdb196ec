"""Events on their way to a real receiver."""

from types import SimpleNamespace

import pytest
from celery import Celery
from cryptography.fernet import Fernet
from django.apps import apps
from django.db import connection

from horus.accounts.models import Account
from horus.accounts.operations import create_account
from horus.client import InvalidEvent, verify_event
from schedules.erasure import eraser
from schedules.erasure.operations import erase_account, erase_tenant
from tasks_app import operations
from tasks_app.broker import consumer
from tasks_app.events import executor
from tasks_app.lifecycle import staging
from tasks_app.models import Kind, Run, RunStatus, Stage, Task
from tasks_app.operations.subscriptions import create_subscription, delete_subscription
from tests.support import engine
from tests.support.servers.receiver import HANG


def raise_events(owner, count=1):
    for _ in range(count):
        operations.cancel_task(owner, operations.create_one_off(owner, {"task": "echo"}).pk)


def attempts():
    return Run.objects.filter(kind=Kind.EVENT).order_by("pk")


def test_an_event_is_signed_with_the_secret_that_the_api_gave(api, operator, worker, receiver):
    secret, other = (
        api(operator).post("/subscriptions", {"url": receiver.url(path)}).json()["secret"]
        for path in ("/events", "/other")
    )
    task = api(operator).post("/tasks", {"handler_url": receiver.url(), "metadata": {"é": "✓"}}).json()
    worker.drain()

    (request,) = receiver.at("/events")
    event = verify_event(request.body, request.headers, secret)
    assert (event.type, str(event.data.task_id)) == ("task.completed", task["task_id"])
    assert (event.data.metadata, event.data.output["status"]) == ({"é": "✓"}, 200)
    assert str(event.id) == request.headers["webhook-id"] == receiver.at("/other")[0].headers["webhook-id"]
    assert {run.request for run in attempts()} == {"POST to the subscription's URL"}
    for body, headers, key in (
        (request.body, request.headers, other),
        (request.body + b" ", request.headers, secret),
        (request.body, {**request.headers, "webhook-signature": "nonsense"}, secret),
        (b"\xff", {}, secret),
    ):
        with pytest.raises(InvalidEvent):
            verify_event(body, headers, key)


def test_it_is_tried_for_a_day_with_one_id_and_one_body(time, subscription, operator, worker, receiver):
    receiver.script("/events", 500)
    raise_events(operator)
    began = time.now
    while following := attempts().filter(status=RunStatus.QUEUED).first():
        time.now = following.due_at
        worker.drain()

    requests = receiver.at("/events")
    assert (len(requests), (time.now - began).days) == (34, 1)
    assert len({(request.headers["webhook-id"], request.body) for request in requests}) == 1
    assert Task.objects.get(job__kind=Kind.EVENT).status == "error"


@pytest.mark.parametrize(
    ("change", "status", "error"),
    [
        (lambda it: delete_subscription(it.owner, it.pk), "cancelled", "was deleted"),
        (lambda it: Account.objects.filter(pk=it.owner_id).update(is_active=False), "cancelled", "inactive"),
        (lambda it: Account.objects.filter(pk=it.owner_id).update(kind="app"), "cancelled", "no longer see"),
    ],
)
def test_the_right_is_checked_again_as_it_is_sent(
    subscription, owner, worker, receiver, change, status, error
):
    raise_events(owner)
    change(subscription)
    worker.drain()
    assert not receiver.requests
    assert attempts().get().status == status and error in attempts().get().error


def test_the_url_is_held_to_the_subscribers_outbound_rules_as_it_is_sent(operator, worker, receiver):
    create_subscription(operator, {"url": receiver.url("/events")})
    raise_events(operator)
    Account.objects.update(kind="app", callback_prefixes=[receiver.url("/events")])
    worker.drain()
    assert not receiver.requests and "neither public nor in an allowed network" in attempts()[0].error


def test_no_table_holds_the_url_or_the_secret_in_the_clear(time, settings, api, operator, worker, receiver):
    settings.HORUS_ENCRYPTION_KEYS = keys = (Fernet.generate_key().decode(),)
    created = create_subscription(operator, {"url": receiver.url("/hidden-path?token=hidden-query")})
    receiver.script("/hidden-path", (404, None, "No /hidden-path?token=hidden-query"), 200)
    raise_events(operator)
    worker.drain()

    with connection.cursor() as cursor:
        for model in apps.get_models():
            cursor.execute(f"SELECT * FROM {model._meta.db_table}")
            stored = str(cursor.fetchall())
            assert "hidden-" not in stored and created.secret not in stored, model
    assert attempts()[0].output == {"status": 404, "body": "No /***?***"}

    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    time.advance(minutes=1)
    worker.drain()
    assert "HORUS_ENCRYPTION_KEYS" in attempts()[1].error
    assert api(operator).get("/subscriptions").json()["subscriptions"][0]["url"] == "***"
    settings.HORUS_ENCRYPTION_KEYS = keys
    time.advance(minutes=1)
    worker.drain()
    assert attempts()[2].status == "succeeded"


def test_a_subscriber_that_hangs_delays_no_callback_and_no_other_subscriber(
    transactional_db, settings, monkeypatch, subscription, operator, receiver
):
    """All of them share an owner and a host, whose limit the hanging requests alone would fill."""
    settings.HORUS_HOST_CONCURRENCY = 2
    settings.HORUS_CONCURRENCY = {"http": 2, "task": 1, "event": 10}
    monkeypatch.setattr(executor, "MAX_WAIT_SECONDS", 0.1)
    receiver.script("/events", HANG)
    raise_events(operator, 30)
    worker = engine.Worker(settings.HORUS_CONCURRENCY)
    try:
        worker.begin()
        hanging = receiver.wait_for(2, "/events")
        create_subscription(operator, {"url": receiver.url("/other")})
        for _ in range(5):
            operations.create_one_off(operator, {"handler_url": receiver.url()})
        worker.run_until(lambda: len(receiver.at("/hook")) == len(receiver.at("/other")) == 5)

        assert receiver.at("/events") == hanging and not any(each.abandoned.is_set() for each in hanging)
        # Waiting has cost the backlog no attempt.
        assert not attempts().filter(attempt__gt=1).exists()
    finally:
        worker.close()


def test_a_backlog_of_events_takes_nothing_from_its_owners_share_of_dispatch(time, subscription, operator):
    raise_events(operator, 3)
    callback = operations.create_one_off(operator, {"handler_url": "https://shop.example/"}).runs.get()
    assert staging.take_ready(Kind.HTTP, 1, 0, time.now) == [(callback.pk, operator.pk)]
    assert attempts().filter(stage=Stage.READY).count() == 3


@pytest.mark.parametrize(
    ("queues", "lanes"), [(["http"], ["http", "event"]), (["agent"], ["agent"]), (["event"], ["event"])]
)
def test_a_worker_that_takes_callbacks_takes_events_too(queues, lanes):
    app = Celery(set_as_current=False, fixups=[])
    app.amqp.queues.select(queues)
    consumer.configure(worker := SimpleNamespace(app=app, options={}))
    assert list(worker.capacities) == lanes


def test_a_workers_own_concurrency_leaves_one_subscription_only_its_share(settings):
    app = Celery(set_as_current=False, fixups=[])
    app.amqp.queues.select(["http"])
    consumer.configure(worker := SimpleNamespace(app=app, options={"concurrency": 20}))
    assert worker.capacities == {"http": 20, "event": settings.HORUS_CONCURRENCY["event"]}


@pytest.mark.parametrize("erase", [lambda it: erase_account(it, {}), lambda it: erase_tenant(it.tenant, {})])
def test_an_erasure_raises_no_event_and_removes_those_about_its_account(
    subscription, owner, worker, receiver, queued, erase
):
    outsider = create_account({"name": "outsider", "kind": "operator", "tenant": "elsewhere"})
    raise_events(outsider)
    worker.drain()
    operations.create_one_off(outsider, {"task": "echo"})
    running = engine.start()
    operations.create_one_off(outsider, {"task": "echo"})
    raise_events(outsider)
    raise_events(owner)

    erasure = erase(outsider)
    engine.finish(running)
    worker.drain()
    assert [event["data"]["owner"] for event in queued()] == ["outsider", "outsider", "owner"]
    assert [request.json["data"]["owner"] for request in receiver.requests] == ["outsider", "owner"]
    eraser.finish(erasure)
    assert [event["data"]["owner"] for event in queued()] == ["owner"]
