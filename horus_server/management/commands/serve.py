import logging
from typing import Annotated

from django.conf import settings
from typer import Option

from horus.accounts import operations
from horus.core.cli import commands
from horus.core.db import storage
from horus.core.text import one_line
from horus_server import demo
from horus_server.processes import boot, services, web
from horus_server.processes.welcome import welcome
from schedules.files import syncing
from schedules.files.errors import FileError
from schedules.files.progress import Bar
from tasks_app.models import Process, Publication

logger = logging.getLogger(__name__)

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(help="The port to listen on.")]


class Command(commands.Command):
    help = "Run web, beat and worker together. With no settings, everything lives in one folder."

    def handle(
        self,
        host: Host = "127.0.0.1",
        port: Port = 8765,
        with_demo: Annotated[bool, Option("--demo", help="Add schedules that show Horus at work.")] = False,
    ) -> None:
        boot.check_surroundings(needs_modules=True)
        # The folder's lock says more than a busy port would, but a folder is made only once the port is ours.
        claimed = settings.HORUS_EMBEDDED and (settings.HORUS_DATA_DIR / "serve.lock").exists()
        if claimed:
            boot.claim_data_folder()
        listener = web.listen(host, port)
        if not settings.HORUS_EMBEDDED:
            storage.check_database_is_ours()
        if settings.HORUS_EMBEDDED or not settings.HORUS_HAS_SECRET_KEY:
            storage.open_data_folder()
        if settings.HORUS_EMBEDDED and not claimed:
            boot.claim_data_folder()
        storage.migrate()
        if settings.HORUS_EMBEDDED:
            # Nothing else runs on this folder, so there is no need to wait for old leases to lapse.
            Process.objects.all().delete()
            Publication.objects.all().delete()

        admin = operations.admin()
        if with_demo:
            demo.install(admin)
        else:
            demo.remove(admin)
        if settings.HORUS_TASK_MODULES:
            _sync()
        running = services.beat(), services.worker(), services.web(listener)
        self.stdout.write(welcome(admin, with_demo))
        self.stdout.flush()
        services.run(*running)


def _sync() -> None:
    """A declaration that is refused must not stop the schedules that there are."""
    try:
        with Bar() as bar:
            report = syncing.sync(bar)
    except FileError as error:
        logger.error("The declared schedules were not synced. %s", one_line(str(error)))
        return
    if report.lines:
        logger.info("Synced the declared schedules: %s.", report.summary())
    for note in report.notes():
        logger.info("%s", one_line(note))
