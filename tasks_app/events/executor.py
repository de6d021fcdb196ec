"""Sends an event to its subscription, in a lane of its own, so that no subscriber can delay work."""

import asyncio
import random
from collections.abc import Sequence
from uuid import UUID
from weakref import WeakValueDictionary

from django.conf import settings

from horus.accounts import rights
from horus.accounts.models import AccountKind
from horus.core import encryption
from horus.core.outbound.client import Client, Unreachable
from horus.core.outbound.rules import Forbidden, Malformed
from horus.core.text import as_bytes
from tasks_app.execution.base import Execution
from tasks_app.execution.database import Batcher
from tasks_app.lifecycle.work import Result
from tasks_app.models import Kind, RunStatus, Subscription
from tasks_app.targets.callback.replies import result_of, secrets_in
from tasks_app.targets.callback.signing import signature_headers

# One subscription has at most this part of the lane's places for its requests.
SHARE = 0.2
MAX_WAIT_SECONDS = 2
LONGEST_PARKED_SECONDS = 300


class EventExecutor:
    def __init__(self) -> None:
        self._client = Client()
        self._subscriptions: Batcher[UUID, Subscription | None] | None = None
        self._places: WeakValueDictionary[UUID, asyncio.Semaphore] = WeakValueDictionary()

    async def execute(self, execution: Execution) -> Result:
        job = execution.work.job
        assert job.subscription_id
        if job.owner.pending_erasure_id:
            return Result(RunStatus.CANCELLED, error="Its account is being erased.")
        most = max(int(settings.HORUS_CONCURRENCY[Kind.EVENT] * SHARE), 1)
        places = self._places.setdefault(job.subscription_id, asyncio.Semaphore(most))
        try:
            with execution.not_working():
                async with asyncio.timeout(MAX_WAIT_SECONDS):
                    await places.acquire()
        except TimeoutError:
            # The oldest runs are dispatched first, so a backlog must stand aside for others' new events.
            age = (execution.now() - job.created_at).total_seconds()
            return Result.put_off(min(age, LONGEST_PARKED_SECONDS) * random.uniform(0.5, 1))
        try:
            return await self._send(execution, job.subscription_id)
        finally:
            places.release()

    async def _send(self, execution: Execution, subscription_id: UUID) -> Result:
        job = execution.work.job
        assert job.body
        self._subscriptions = self._subscriptions or Batcher(execution.database, _load)
        with execution.not_working():
            subscription = await self._subscriptions.submit(subscription_id)
        if subscription is None:
            return Result(RunStatus.CANCELLED, error="The subscription was deleted.")
        if reason := _lost_right(subscription, job.owner_id):
            return Result(RunStatus.CANCELLED, error=reason)
        # The URL is left out, because its path may be a secret.
        execution.request = "POST to the subscription's URL"
        body = as_bytes(job.body)
        try:
            url, secret = encryption.readable((subscription.url, subscription.secret), "The subscription")
            headers = signature_headers([secret], job.body["id"], int(execution.now().timestamp()), body)
            headers["Content-Type"] = "application/json"
            reach = rights.callback_reach(subscription.owner)
            reply = await self._client.request("POST", url, reach=reach, headers=headers, body=body)
        except (encryption.KeyMissing, Forbidden, Malformed, Unreachable) as error:
            return Result.failure(str(error))
        # An error page often quotes the path, which may be all that keeps the URL secret.
        path = "".join(url.partition("?")[0].split("/", 3)[3:])
        return result_of(reply, [secret, path, *secrets_in(url, {})])

    async def close(self) -> None:
        await self._client.close()


def _load(ids: Sequence[UUID]) -> list[Subscription | None]:
    found = Subscription.objects.select_related("owner__tenant").in_bulk(set(ids))
    return [found.get(id) for id in ids]


def _lost_right(subscription: Subscription, about: int) -> str | None:
    owner = subscription.owner
    if owner.why_inactive:
        return "The subscription's account or tenant is inactive."
    if owner.is_operator or (owner.kind == AccountKind.APP and owner.pk == about):
        return None
    return "The subscription's account may no longer see this work."
