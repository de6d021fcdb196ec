"""Receives a webhook's request. Anyone can send one, so it is verified before it is parsed or stored."""

from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.http import HttpRequest
from rest_framework.exceptions import Throttled

from horus.core import clock
from horus.core.db import bulk, sql
from horus.core.encryption import readable
from horus.core.errors import NotFound, TooLarge
from horus.core.ids import new_id
from horus.core.text import compact_json
from schedules import alerts
from schedules.inbox import items
from schedules.models import Receipt, Schedule, Trouble
from schedules.triggers.webhook import bodies, signatures
from tasks_app import lifecycle, pruning
from tasks_app.models import Trigger
from tasks_app.targets.base import MAX_PAYLOAD_BYTES

MOST_WAITING = 1000
RETRY_AFTER_SECONDS = 60
RECEIPTS_KEPT = timedelta(days=3)
TOO_LARGE = "A webhook's body, and the JSON that is made of it, may be at most 256 KB."

_NO_WEBHOOK = "There is no such webhook."
# How many wait, and the size of their list.
_WAITING = "SELECT COUNT(*), COALESCE(SUM(size + 1), 1) FROM schedules_inboxitem WHERE job_id = %(job)s"


class Received(NamedTuple):
    # None for a ping.
    input_id: UUID | None
    is_stored: bool


def receive(id: UUID, request: HttpRequest) -> Received:
    if int(request.headers.get("Content-Length") or 0) > MAX_PAYLOAD_BYTES:
        raise TooLarge(TOO_LARGE)
    found = Schedule.objects.filter(pk=id).values_list("webhook", "webhook_secret")
    scheme, secret = next(iter(found), (None, None))
    if not (scheme and secret):
        raise NotFound(_NO_WEBHOOK)
    headers = request.headers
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
    if received := _store(id, text, keys):
        return received
    raise Throttled(RETRY_AFTER_SECONDS, f"{MOST_WAITING:,} inputs are waiting already.")


@transaction.atomic
def _store(id: UUID, text: str, keys: list[str]) -> Received | None:
    """None if the inbox is full."""
    if not lifecycle.lock_jobs([id]):
        raise NotFound(_NO_WEBHOOK)
    now = clock.now()
    if keys and (receipts := list(Receipt.objects.filter(job=id, key__in=keys).order_by("pk"))):
        if fresh := [receipt for receipt in receipts if receipt.created_at > now - RECEIPTS_KEPT]:
            return Received(fresh[0].input_id, False)
        Receipt.objects.filter(job=id, key__in=keys).delete()
    [(waiting, size)] = sql.rows(_WAITING, job=id.hex)
    if waiting >= MOST_WAITING:
        cause = f"{waiting:,} inputs are waiting, so its webhook refuses more."
        alerts.announce([alerts.Alert(id, Trouble.FULL, cause)], now)
        return None
    input_id = new_id(now)
    items.add([(id, text)], Trigger.WEBHOOK, now, is_new=False)
    bulk.insert(
        Receipt, [{"job_id": id, "key": key, "input_id": input_id, "created_at": now} for key in keys]
    )
    # Beat knows already when to look, unless this opens a batch or fills one.
    if waiting + 1 in (1, items.LARGEST_BATCH) or size <= MAX_PAYLOAD_BYTES <= size + len(text.encode()):
        items.wake([id], now)
    return Received(input_id, True)


def prune_receipts(now: datetime) -> bool:
    return pruning.delete_batch(Receipt.objects.filter(created_at__lt=now - RECEIPTS_KEPT))
