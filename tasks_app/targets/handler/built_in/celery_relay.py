"""A built-in handler that sends a task to another Celery app's broker, as that app's beat would."""

from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from rest_framework import serializers

from horus.core.broker_tls import expect_next_host, tls_options
from horus.core.inputs import Flag, Input, Moment, Name, Whole
from horus.sdk.context import Context
from horus.sdk.declarations import task
from tasks_app.targets.handler.built_in import checked_payload

NAME = "horus.celery"
DEFAULT_QUEUE = "celery"
SLOT_HEADER = "horus_slot"
WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_TIMEOUT_SECONDS = 10


class WeekdaysInput(Input):
    weekdays = serializers.ListField(child=serializers.ChoiceField(WEEKDAYS), allow_empty=False)
    timezone = Name()


class RelayInput(Input):
    task = Name()
    args = serializers.ListField(default=list)
    kwargs = serializers.DictField(default=dict)
    queue = Name(default=DEFAULT_QUEUE)
    exchange = Name(required=False)
    routing_key = Name(required=False)
    priority = Whole(required=False, min_value=0, max_value=255)
    headers = serializers.DictField(required=False)
    expires = Moment(required=False)
    expire_seconds = Whole(required=False, min_value=1)
    # Celery asks for the day of the month and the weekday together, which cron cannot always say.
    only_on = WeekdaysInput(required=False)
    wait = Flag(default=False)


@task(NAME)
def send_task(ctx: Context, payload: Any) -> Any:
    """Succeeds once the broker has the message, or with `wait`, ends as the task does."""
    options = checked_payload(RelayInput, payload)
    if (only_on := options.pop("only_on", None)) and ctx.slot:
        weekday = WEEKDAYS[ctx.slot.astimezone(ZoneInfo(only_on["timezone"])).isoweekday() % 7]
        if weekday not in only_on["weekdays"]:
            return {"sent": False, "why": f"The slot is on {weekday}."}
    if "expire_seconds" in options:
        options["expires"] = options.pop("expire_seconds")
    if ctx.slot:
        options["headers"] = options.get("headers", {}) | {SLOT_HEADER: ctx.slot.isoformat()}
    # The id is the same on every attempt, so that the receiver can tell a repeat.
    options["task_id"] = ctx.task_id
    name = options.pop("task")
    if options.pop("wait"):
        return _publish_and_wait(ctx, name, options)
    _publish(name, options)
    return {"sent": True, "id": ctx.task_id}


def _publish_and_wait(ctx: Context, name: str, options: dict[str, Any]) -> Any:
    from tasks_app.targets.handler.built_in.celery_results import TaskResult

    result = TaskResult(ctx.task_id)
    if result.has_succeeded():
        ctx.log(
            f"The Celery task {ctx.task_id} of an earlier attempt has succeeded, so it is not sent again."
        )
    else:
        # This outranks the task's own `ignore_result`, with which the wait would never end.
        _publish(name, options | {"ignore_result": False})
        ctx.log(f"Sent {name} as the Celery task {ctx.task_id}. Waiting for its result.")
    return result.wait(ctx.log)


def _publish(name: str, options: dict[str, Any]) -> None:
    # Imported late, because every command loads this module.
    from celery import Celery
    from kombu.exceptions import OperationalError

    if not (url := settings.HORUS_CELERY_BROKER_URL):
        raise LookupError("This worker has no HORUS_CELERY_BROKER_URL. Set it to your Celery app's broker.")
    transport_options = {
        "confirm_publish": True,
        "max_retries": 2,
        "socket_timeout": _TIMEOUT_SECONDS,
        "socket_connect_timeout": _TIMEOUT_SECONDS,
        **settings.HORUS_CELERY_TRANSPORT_OPTIONS,
    }
    with Celery("horus-relay", backend="disabled", fixups=[], set_as_current=False) as app:
        try:
            # Given here, because a CELERY_BROKER_URL in the environment would outrank the app's own setting.
            connection = app.connection_for_write(
                url, ssl=tls_options(url), transport_options=transport_options
            )
        except (ValueError, KeyError):
            # The parser's message may quote the password.
            raise ValueError("HORUS_CELERY_BROKER_URL is not the URL of a broker.") from None
        try:
            with connection:
                connection.ensure_connection(
                    errback=lambda *_: expect_next_host(connection), max_retries=1, interval_start=1
                )
                if connection.transport.driver_type == "amqp" and "exchange" not in options:
                    # RabbitMQ drops a message for a queue that does not exist. This raises instead.
                    channel: Any = connection.default_channel
                    channel.queue_declare(options["queue"], passive=True)
                # Only the app knows its queues' arguments, and RabbitMQ refuses a declaration that differs.
                app.send_task(name, connection=connection, declare=[], **options)
        except OperationalError as error:
            raise ConnectionError(f"The broker in HORUS_CELERY_BROKER_URL cannot be used: {error}") from None
