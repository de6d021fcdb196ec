"""The Celery app. Its messages hold only ids and times: there is no result backend, ETA or countdown."""

import os
import threading
from typing import Any

from celery import Celery, signals
from django.conf import settings
from kombu import Exchange, Queue

from horus import cli
from horus.core import sentry
from horus.core.broker_tls import tls_options
from horus.core.redis import TIMEOUT_SECONDS
from horus_server.processes import boot
from tasks_app.models import Kind
from tasks_app.targets.handler.interpreters import FOR_THE_PROJECT
from tasks_app.worker.bookings import BOOKING_QUEUE

# Celery's Django fix-up would put the current folder on the import path.
app = Celery("horus", fixups=[])
app.conf.update(
    task_queues=[Queue(name, Exchange(name), routing_key=name) for name in (*Kind.values, BOOKING_QUEUE)],
    imports=["schedules.booked_slots"],
    task_default_queue=Kind.TASK.value,
    task_create_missing_queues=False,
    task_ignore_result=True,
    beat_scheduler="schedules.beat.scheduler:Scheduler",
    worker_consumer="tasks_app.broker.consumer:Consumer",
    worker_pool="threads",
    worker_enable_remote_control=False,
    worker_disable_rate_limits=True,
    worker_redirect_stdouts=False,
)
# These would outrank the settings below, and most likely belong to another Celery app.
for _variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
    if _value := os.environ.pop(f"CELERY_{_variable}", None):
        os.environ.setdefault(f"{FOR_THE_PROJECT}CELERY_{_variable}", _value)
if settings.REDIS_URL:
    app.conf.update(
        broker_url=settings.REDIS_URL,
        broker_use_ssl=tls_options(settings.REDIS_URL),
        broker_transport_options={
            # Dispatch sends lost runs again, so kombu need not keep messages to restore.
            "ack_emulation": False,
            "global_keyprefix": "horus:",
            "priority_steps": [0],
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "max_retries": 0,
        },
    )
else:
    app.conf.update(broker_url="memory://", broker_transport="tasks_app.broker.transport:Transport")


@signals.setup_logging.connect
def _keep_django_logging(**signal: Any) -> None:
    """With a receiver connected, Celery leaves logging as the settings made it."""


@signals.worker_init.connect
def _configure_worker(sender: Any, **signal: Any) -> None:
    from tasks_app.broker import consumer

    consumer.configure(sender)


@signals.celeryd_init.connect
@signals.beat_init.connect
def _check_stock_command(signal: Any, **arguments: Any) -> None:
    """Horus's own commands have checked, and run beat on a thread. Celery swallows all but an exit."""
    if threading.current_thread() is threading.main_thread():
        with cli.one_line_errors():
            boot.check_scaled_out(needs_modules=signal is signals.celeryd_init)
        sentry.start()
