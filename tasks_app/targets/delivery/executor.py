"""Sends a delivery's message by mail or to a channel. One for a URL is a callback."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import RunStatus
from tasks_app.targets.delivery import channels, destinations, mail
from tasks_app.targets.delivery.formats import Content

# Mail and Apprise block, and a service that hangs must not use up the loop's own threads.
_senders = ThreadPoolExecutor(32, thread_name_prefix="horus-delivery")


async def deliver(execution: Execution, to: str, message: dict[str, Any]) -> Result:
    sending = _mail(execution, message) if to == destinations.EMAIL else _post(execution, to, message)
    failure = await sending
    return Result.failure(failure) if failure else Result(RunStatus.SUCCEEDED)


async def _mail(execution: Execution, message: dict[str, Any]) -> str | None:
    work, owner, loop = execution.work, execution.work.job.owner, asyncio.get_running_loop()
    execution.request = f"Mail to {owner.email}"
    if not owner.email:
        return f"The account {owner.name} has no email address."
    return await loop.run_in_executor(_senders, mail.send, owner.email, Content.of(message), work.task_id)


async def _post(execution: Execution, name: str, message: dict[str, Any]) -> str | None:
    owner, loop = execution.work.job.owner, asyncio.get_running_loop()
    execution.request = f"Channel {name}"
    channel = await execution.database.call(destinations.usable_channel, name, owner)
    if channel is None:
        return f"There is no channel named {name} that {owner.name} may use."
    return await loop.run_in_executor(_senders, channels.send, channel, Content.of(message))
