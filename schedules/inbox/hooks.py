"""Receives webhooks' requests. Anyone can send one, so it is verified before it is parsed or stored."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet, Sum
from django.http import HttpRequest
from rest_framework.exceptions import Throttled

from horus.core import clock
from horus.core.db import bulk
from horus.core.db.compiled import compiled
from horus.core.encryption import readable
from horus.core.errors import Conflict, NotFound, Refusal, TooLarge
from horus.core.ids import new_id
from horus.core.text import compact_json
from schedules import alerts
from schedules.inbox import items
from schedules.models import InboxItem, Receipt, Schedule, Trouble
from schedules.triggers.webhook import bodies, signatures
from tasks_app import lifecycle, pruning
from tasks_app.models import Trigger
from tasks_app.targets.base import MAX_PAYLOAD_BYTES

MOST_WAITING = 1000
RETRY_AFTER_SECONDS = 60
RECEIPTS_KEPT = timedelta(days=3)
TOO_LARGE = "A webhook's body, and the JSON that is made of it, may be at most 256 KB."

_NO_WEBHOOK = "There is no such webhook."

# A schedule's id, and a request to its webhook.
Call = tuple[UUID, HttpRequest]


class Received(NamedTuple):
    # None for a ping.
    input_id: UUID | None
    is_stored: bool

    @property
    def answer(self) -> tuple[dict[str, Any], int]:
        """The body and the status."""
        return {"input_id": self.input_id}, 202 if self.is_stored else 200


class Locked(Conflict):
    default_detail = "The schedule is being changed."


class _Genuine(NamedTuple):
    job_id: UUID
    text: str
    # By which a repeat is known.
    keys: list[str]


def receive(calls: Sequence[Call], *, waits: bool = True) -> list[Received | Refusal]:
    """What became of each. Those that are genuine are stored in this order, by one transaction.

    Unless it `waits`, one whose job is locked is refused with `Locked`, and holds up no other.
    """
    webhooks = {id: (scheme, secret) for id, scheme, secret in _webhooks({id for id, _ in calls})}
    checked: list[_Genuine | Received | Refusal] = []
    for id, request in calls:
        try:
            checked.append(_check(id, request, *webhooks.get(id, (None, None))))
        except Refusal as refusal:
            checked.append(refusal.with_traceback(None))
    genuine = [each for each in checked if isinstance(each, _Genuine)]
    stored = iter(_store(genuine, waits) if genuine else ())
    return [next(stored) if isinstance(each, _Genuine) else each for each in checked]


@compiled
def _webhooks(ids: Any) -> QuerySet[Any, Any]:
    return Schedule.objects.filter(pk__among=ids).values_list("pk", "webhook", "webhook_secret")


def _check(id: UUID, request: HttpRequest, scheme: str | None, secret: str | None) -> _Genuine | Received:
    headers = request.headers
    if int(headers.get("Content-Length") or 0) > MAX_PAYLOAD_BYTES:
        raise TooLarge(TOO_LARGE)
    if not (scheme and secret):
        raise NotFound(_NO_WEBHOOK)
    signatures.verify(scheme, readable(secret, "The webhook's secret"), headers, request.body)
    if signatures.is_ping(scheme, headers):
        return Received(None, False)
    input = bodies.input_of(request, scheme)
    if len((text := compact_json(input)).encode()) > MAX_PAYLOAD_BYTES:
        raise TooLarge(TOO_LARGE)
    names = {
        "delivery": signatures.delivery_id(scheme, headers, input),
        "key": headers.get("Idempotency-Key"),
    }
    keys = [sha256(f"{kind} {name}".encode()).hexdigest() for kind, name in names.items() if name]
    return _Genuine(id, text, keys)


@transaction.atomic
def _store(hooks: Sequence[_Genuine], waits: bool) -> list[Received | Refusal]:
    jobs = (lifecycle.lock_jobs if waits else lifecycle.lock_free_jobs)({hook.job_id for hook in hooks})
    now = clock.now()
    known = _known_inputs([hook for hook in hooks if hook.job_id in jobs], now)
    waiting: dict[UUID, tuple[int, int]] = defaultdict(lambda: (0, 0))
    waiting |= {id: (count, size) for id, count, size in _waiting(jobs)}
    outcomes: list[Received | Refusal] = []
    inputs, receipts, to_wake, full = [], [], set(), {}
    for id, text, keys in hooks:
        count, size = waiting[id]
        if id not in jobs:
            outcomes.append(NotFound(_NO_WEBHOOK) if waits else Locked())
        elif repeated := [known[id, key] for key in keys if (id, key) in known]:
            outcomes.append(Received(min(repeated), False))
        elif count >= MOST_WAITING:
            full[id] = f"{count:,} inputs are waiting, so its webhook refuses more."
            outcomes.append(Throttled(RETRY_AFTER_SECONDS, f"{MOST_WAITING:,} inputs are waiting already."))
        else:
            outcomes.append(Received(input_id := new_id(now), True))
            inputs.append((id, text))
            receipts += [{"job_id": id, "key": key, "input_id": input_id, "created_at": now} for key in keys]
            known |= {(id, key): input_id for key in keys}
            waiting[id] = count + 1, size + len(text.encode())
            if _opens_or_fills_a_batch(count, size, len(text.encode())):
                to_wake.add(id)
    items.add(inputs, Trigger.WEBHOOK, now, is_new=False)
    bulk.insert(Receipt, receipts)
    if to_wake:
        items.wake(to_wake, now)
    alerts.announce((alerts.Alert(id, Trouble.FULL, cause) for id, cause in full.items()), now)
    return outcomes


def _opens_or_fills_a_batch(count: int, size: int, added: int) -> bool:
    """Otherwise beat knows already when to look."""
    as_list = size + count + 1
    return count + 1 in (1, items.LARGEST_BATCH) or as_list <= MAX_PAYLOAD_BYTES <= as_list + added


@compiled
def _waiting(ids: Any) -> QuerySet[Any, Any]:
    return InboxItem.objects.filter(job__among=ids).values_list("job").annotate(Count("pk"), Sum("size"))


def _known_inputs(hooks: Sequence[_Genuine], now: datetime) -> dict[tuple[UUID, str], UUID]:
    """By job and key. A receipt that has lapsed is deleted, to make way for a new one."""
    if not (keys := {key for hook in hooks for key in hook.keys}):
        return {}
    receipts = _receipts({hook.job_id for hook in hooks}, keys)
    if lapsed := {pk for pk, created_at, *_ in receipts if created_at <= now - RECEIPTS_KEPT}:
        Receipt.objects.filter(pk__among=lapsed).delete()
    return {(id, key): input_id for pk, _, id, key, input_id in receipts if pk not in lapsed}


@compiled
def _receipts(ids: Any, keys: Any) -> QuerySet[Any, Any]:
    receipts = Receipt.objects.filter(job__among=ids, key__among=keys)
    return receipts.values_list("pk", "created_at", "job", "key", "input_id")


def prune_receipts(now: datetime) -> bool:
    return pruning.delete_batch(Receipt.objects.filter(created_at__lt=now - RECEIPTS_KEPT))
