"""Where `celery -A horus` finds the app."""

from horus import cli

cli.set_up_django()

from horus_server.processes.celery_app import app as app  # noqa: E402
