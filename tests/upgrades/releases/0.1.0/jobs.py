"""Handlers, a gate and tools that ran on this release. Never change them to suit a later one."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import Group
from django.db import transaction

import horus
from horus import Context
from schedules.models import Schedule
from tasks_app.models import Run


@dataclass
class Invoice:
    total: Decimal
    sent: datetime
    due_in: timedelta
    number: bytes


@horus.task("take-stock", accounts=["shop"])
def take_stock(ctx: Context, payload):
    ctx.log("counting")
    with transaction.atomic():
        Group.objects.create(name=payload["group"])
    return {
        "context": [ctx.attempt, ctx.slot, ctx.trigger, ctx.schedule, ctx.owner, ctx.trial, ctx.credentials],
        "status": Run.objects.get(pk=ctx.run_id, task=ctx.task_id).status,
        "cron": Schedule.objects.get().cron,
        "has_data_folder": Path(settings.HORUS_DATA_DIR).is_dir(),
        "sender": os.environ["DEFAULT_FROM_EMAIL"],
        "invoice": Invoice(Decimal("9.50"), datetime(2026, 1, 2, 3, 4, 5, 678900, UTC), timedelta(1), b"A1"),
    }


@horus.task("has-groups")
async def has_groups(ctx, payload):
    """A gate."""
    return f"There is {await Group.objects.acount()} group."


@horus.tool
def groups_on(ctx: horus.Context, day: date) -> str:
    """Name the groups.

    Args:
        day: When they meet.
    """
    return f"{ctx.owner} has {Group.objects.get().name} on {day:%A}"


@horus.tool("divide")
async def quotient(a: int, b: int = 4) -> float:
    return a / b
