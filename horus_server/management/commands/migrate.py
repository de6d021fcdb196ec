from typing import Any

from django.conf import settings
from django.core.management.commands import migrate

from horus.core.db import storage


class Command(migrate.Command):
    help = "Create or upgrade the database's tables."

    def execute(self, *args: Any, **options: Any) -> str | None:
        storage.check_database_is_supported()
        # Django's checks open the database before `handle` is called.
        if settings.HORUS_EMBEDDED:
            storage.open_data_folder()
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        with storage.migration_lock():
            storage.check_database_is_ours()
            super().handle(*args, **options)
