"""Looks after Django in a process whose project uses it. The SDK itself brings and loads none."""

import os
import sys


def set_up(settings: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = settings
    import django

    django.setup()


def is_in_use() -> bool:
    """A module may also have set it up by itself."""
    return "django.db" in sys.modules and bool(sys.modules["django.conf"].settings.configured)


def check_connections() -> None:
    """As Django does around a request: close those that are broken, or older than CONN_MAX_AGE."""
    if is_in_use():
        from django import db

        db.reset_queries()
        db.close_old_connections()


def close_connections() -> None:
    if is_in_use():
        from django.db import connections

        connections.close_all()


def is_in_transaction() -> bool:
    if not is_in_use():
        return False
    from django.db import connections

    return any(connection.in_atomic_block for connection in connections.all())


def is_lazy_text(value: object) -> bool:
    """Such as `gettext_lazy` returns."""
    functional = sys.modules.get("django.utils.functional")
    return functional is not None and isinstance(value, functional.Promise)
