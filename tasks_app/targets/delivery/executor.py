"""Sends a delivery's message by mail or to a channel. One for a URL is a callback."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.encoding import punycode

from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import RunStatus
from tasks_app.targets.delivery import channels, destinations
from tasks_app.targets.delivery.outbox import Event

# Mail and Apprise block, and a service that hangs must not use up the loop's own threads.
_senders = ThreadPoolExecutor(32, thread_name_prefix="horus-delivery")


async def deliver(execution: Execution, to: str, message: dict[str, Any]) -> Result:
    work, loop = execution.work, asyncio.get_running_loop()
    if to == destinations.EMAIL:
        execution.request = f"Mail to {work.job.owner.email}"
        return await loop.run_in_executor(_senders, _mail, work, message)
    execution.request = f"Channel {to}"
    channel = await execution.database.call(destinations.usable_channel, to, work.job.owner)
    if channel is None:
        return Result.failure(f"There is no channel named {to} that {work.job.owner.name} may use.")
    if await loop.run_in_executor(_senders, channels.send, channel, message["subject"], as_text(message)):
        return Result(RunStatus.SUCCEEDED)
    return Result.failure(f"The channel {to} did not take the message.")


def _mail(work: Work, message: dict[str, Any]) -> Result:
    owner = work.job.owner
    if not owner.email:
        return Result.failure(f"The account {owner.name} has no email address.")
    # Mail readers would decode =?…?= in a subject, as other text or even as a line break.
    subject = message["subject"].replace("=?", "= ?")
    try:
        headers = {"Message-ID": _message_id(work), "Auto-Submitted": "auto-generated"}
        EmailMessage(subject, as_text(message), to=[owner.email], headers=headers).send()
    except (OSError, ValueError) as error:
        return Result.failure(f"The mail was not sent (see EMAIL_URL): {error}")
    return Result(RunStatus.SUCCEEDED)


def _message_id(work: Work) -> str:
    """The same on every try and from every worker, so that a mailbox can drop a repeat."""
    _, sender = parseaddr(settings.DEFAULT_FROM_EMAIL)
    return f"<{work.task_id}@{punycode(sender.rpartition('@')[2])}>"


def as_text(message: dict[str, Any]) -> str:
    invitation = "Answer it here" if message["event"] == Event.QUESTION else "Open in Horus"
    return f"{message['text']}\n\n{invitation}: {message['link']}\n"
