"""The data folder and the database's schema, made ready before anything uses them."""

import fcntl
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

_MIGRATION_LOCK = 0x686F727573
# The first with RETURNING, by which runs are started.
_OLDEST_SQLITE = (3, 35)


def open_data_folder() -> None:
    """Make the folder, and use its generated secret key unless SECRET_KEY is set."""
    folder: Path = settings.HORUS_DATA_DIR
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not settings.HORUS_HAS_SECRET_KEY:
            settings.SECRET_KEY = _stored_key(folder / "secret_key")
        if settings.HORUS_EMBEDDED:
            # It holds signing secrets, and the folder may have been made by someone less careful.
            database = Path(connection.settings_dict["NAME"])
            if not database.exists():
                database.touch(mode=0o600)
    except OSError as error:
        raise ImproperlyConfigured(
            f"HORUS_DATA_DIR: {error.filename} cannot be used: {error.strerror}."
        ) from None


def _stored_key(path: Path) -> str:
    path.touch(mode=0o600)
    with path.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if not (key := file.read().strip()):
            file.write(key := secrets.token_urlsafe(50))
    return key


def check_database_is_supported() -> None:
    if settings.HORUS_EMBEDDED:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise ImproperlyConfigured(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Horus needs "
                f"{'.'.join(map(str, _OLDEST_SQLITE))} or later. "
                "Use another Python, or set DATABASE_URL to a PostgreSQL database."
            )
    elif not connection.has_own_session():  # type: ignore[attr-defined]
        raise ImproperlyConfigured(
            "DATABASE_URL leads to a pooler in transaction mode or statement mode, which loses Horus's "
            "session settings and locks. Connect directly, or give PgBouncer pool_mode = session."
        )


def check_database_is_ours() -> None:
    applied = MigrationRecorder(connection).applied_migrations()
    if not applied:
        return
    known = MigrationLoader(None).disk_migrations
    if unknown := sorted(set(applied) - set(known)):
        app, name = unknown[0]
        raise ImproperlyConfigured(
            f"The database holds another application's migrations, or a newer Horus's ({app}.{name}). "
            "Give Horus a database of its own."
        )
    # Horus's accounts come before the admin's tables, so these were made for another user model.
    if ("admin", "0001_initial") in applied and ("accounts", "0001_initial") not in applied:
        raise ImproperlyConfigured("The database holds another application's migrations. Give Horus its own.")


def is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def migrate() -> None:
    call_command("migrate", verbosity=0, interactive=False)


def require_schema() -> None:
    """An embedded database is migrated on demand. A shared one is migrated when its operator says so."""
    check_database_is_supported()
    if settings.HORUS_EMBEDDED:
        open_data_folder()
    if is_migrated():
        return
    check_database_is_ours()
    if not settings.HORUS_EMBEDDED:
        raise ImproperlyConfigured("The database's tables are missing or out of date. Run: horus migrate")
    migrate()


@contextmanager
def migration_lock() -> Iterator[None]:
    """Processes that start together take turns to migrate."""
    if settings.HORUS_EMBEDDED:
        with (settings.HORUS_DATA_DIR / "migrate.lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        return
    with connection.without_deadlines(), connection.cursor() as cursor:  # type: ignore[attr-defined]
        cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
