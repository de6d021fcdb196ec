"""Queues events in the transaction that stores what they tell of, as one delivery for each subscription.

A delivery belongs to the account that its event is about, whoever has subscribed. So it goes when that
account is erased. It names its subscription, and copies neither the URL nor the secret.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID, uuid5

from django.db.models import F, Q

from horus.accounts.models import AccountKind
from horus.core import clock
from horus.core.db import bulk
from horus.core.ids import new_id
from horus.core.redis import wake_beat
from tasks_app import lifecycle
from tasks_app.models import EventType, Job, Kind, Origin, SentEvent, Subscription, Trigger

TIMEOUT_SECONDS = 15
# The delay doubles up to an hour, so the attempts span a day.
FIRST_DELAY_SECONDS = 5
ATTEMPTS = 34

# Every event has these in its data, null where they do not apply.
_COMMON = dict.fromkeys(("task_id", "run_id", "output", "error", "usage"))


class Event(NamedTuple):
    type: EventType
    job_id: UUID
    owner_id: int
    data: dict[str, Any]
    # For one that can be raised again: the id that it always has, and how long repeats are dropped.
    id: UUID | None = None
    once_until: datetime | None = None


class Audience:
    """The subscriptions that may hear of these accounts. Finding them is one statement."""

    def __init__(self, owner_ids: Iterable[int]) -> None:
        may_hear = Q(owner__kind=AccountKind.OPERATOR) | Q(
            owner__kind=AccountKind.APP, owner__in={*owner_ids}
        )
        subscriptions = Subscription.objects.filter(
            may_hear, owner__is_active=True, owner__tenant__is_active=True
        )
        # By type and account. None stands for every account.
        self._ids: dict[tuple[str, int | None], list[UUID]] = {}
        for id, owner_id, kind, types in subscriptions.values_list("pk", "owner", "owner__kind", "types"):
            for type in types:
                self._ids.setdefault((type, owner_id if kind == AccountKind.APP else None), []).append(id)

    def of(self, type: EventType, owner_id: int) -> list[UUID]:
        return [*self._ids.get((type, None), ()), *self._ids.get((type, owner_id), ())]


class _Delivery(NamedTuple):
    event: Event
    subscription_id: UUID
    body: dict[str, Any]


def enqueue(events: Iterable[Event], audience: Audience, now: datetime) -> None:
    heard = [event for event in events if audience.of(event.type, event.owner_id)]
    sources = _sources({event.job_id for event in heard})
    deliveries = []
    for event in heard:
        if source := sources.get(event.job_id):
            body = {
                "id": str(event.id or new_id(now)),
                "type": event.type.value,
                "created_at": clock.iso(now),
                "data": _COMMON | source | event.data,
            }
            deliveries += [_Delivery(event, to, body) for to in audience.of(event.type, event.owner_id)]
    deliveries = _without_repeats(deliveries, now)
    jobs = [_job(delivery, now) for delivery in deliveries]
    tasks = [
        lifecycle.NewTask(
            job.pk, job.owner_id, job.kind, Trigger.DELIVERY, parent_id=each.body["data"]["task_id"]
        )
        for job, each in zip(jobs, deliveries, strict=True)
    ]
    bulk.insert(Job, bulk.rows_of(jobs))
    if lifecycle.enqueue(tasks, now):
        wake_beat()


def _sources(job_ids: Collection[UUID]) -> dict[UUID, dict[str, Any]]:
    """What every event says of the job that it is about. An account that is being erased raises none."""
    jobs = Job.objects.filter(pk__among=job_ids, owner__erasure=None, owner__tenant__erasure=None).values(
        "pk", "origin", "name", "metadata", account=F("owner__name"), tenant=F("owner__tenant__name")
    )
    return {
        job["pk"]: {
            "schedule_id": str(job["pk"]) if job["origin"] == Origin.SCHEDULE else None,
            "name": job["name"],
            "owner": job["account"],
            "tenant": job["tenant"],
            "metadata": job["metadata"],
        }
        for job in jobs
    }


def _without_repeats(deliveries: Sequence[_Delivery], now: datetime) -> list[_Delivery]:
    """The unique key decides between transactions that raise the same event at once."""
    plain, once = [], dict[UUID, _Delivery]()
    for delivery in deliveries:
        if delivery.event.id is None:
            plain.append(delivery)
        else:
            once.setdefault(uuid5(delivery.event.id, str(delivery.subscription_id)), delivery)
    # Sorted, so that two such transactions cannot wait for each other.
    marks = [
        {"id": new_id(now), "key": key, "expires_at": once[key].event.once_until} for key in sorted(once)
    ]
    bulk.insert(SentEvent, marks, skip_duplicates=True)
    won = SentEvent.objects.filter(pk__among=[mark["id"] for mark in marks]).values_list("key", flat=True)
    return plain + [once[key] for key in won]


def _job(delivery: _Delivery, now: datetime) -> Job:
    return Job(
        id=new_id(now),
        origin=Origin.DELIVERY,
        owner_id=delivery.event.owner_id,
        name=delivery.event.type.value,
        description=f"To the subscription {delivery.subscription_id}",
        kind=Kind.EVENT,
        subscription_id=delivery.subscription_id,
        body=delivery.body,
        timeout_secs=TIMEOUT_SECONDS,
        max_attempts=ATTEMPTS,
        retry_delay_secs=FIRST_DELAY_SECONDS,
        created_at=now,
    )
