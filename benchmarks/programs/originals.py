"""Makes, through Horus's own code, the rows that the harness copies. It prints what it made as JSON."""

import json
import sys
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.management import call_command

from horus.cli import set_up_django


def callback(cron: str, url: str, hanging_url: str) -> dict[str, Any]:
    from horus.accounts import keys
    from horus.accounts.operations import admin, create_account
    from schedules.models import PARTITIONS
    from schedules.operations import create_schedule

    call_command("migrate", verbosity=0)
    app = {"kind": "app", "callback_prefixes": [url, hanging_url]}
    shop = create_account({"name": "shop", **app})
    return {
        "schedule_id": str(create_schedule(shop, {"name": "original", "cron": cron, "handler_url": url}).pk),
        "neighbour_id": create_account({"name": "neighbour", "tenant": "next-door", **app}).pk,
        "app_key": keys.issue(shop),
        "operator_key": keys.issue(admin()),
        "cookie": _signed_in(admin()),
        "partitions": PARTITIONS,
        "runs_kept": settings.SCHEDULE_RUNS_KEPT,
    }


def _signed_in(account: Any) -> str:
    from django.test import Client

    (browser := Client()).force_login(account)
    return f"{settings.SESSION_COOKIE_NAME}={browser.cookies[settings.SESSION_COOKIE_NAME].value}"


def agent(cron: str, base_url: str, name: str = "helper") -> dict[str, Any]:
    from horus.accounts.operations import named
    from schedules.operations import create_schedule
    from tasks_app.targets.agent.profiles import create_agent

    create_agent({"name": name, "model": "slow", "base_url": base_url})
    fields = {"name": f"original-{name}", "cron": cron, "agent": name, "prompt": "How are things?"}
    return {"schedule_id": str(create_schedule(named("shop"), fields).pk)}


def handler(cron: str, url: str) -> dict[str, Any]:
    from horus.accounts.operations import named
    from schedules.operations import create_schedule

    fields = {"name": "original-handler", "cron": cron, "task": "post", "payload": {"url": url}}
    return {"schedule_id": str(create_schedule(named("shop"), fields).pk)}


if __name__ == "__main__":
    set_up_django()
    kind, *arguments = sys.argv[1:]
    makers: dict[str, Callable[..., object]] = {"callback": callback, "agent": agent, "handler": handler}
    print(json.dumps(makers[kind](*arguments)))
