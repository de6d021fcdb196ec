"""All that the tests' own database holds, as its own tools would back it up."""

import os

from django.db import connection

from tests.upgrades.stored import PostgreSQL, SQLite


def dump():
    """It sees only what is committed."""
    if connection.vendor == "postgresql":
        return PostgreSQL(os.environ["DATABASE_URL"]).dump()
    return SQLite(connection.settings_dict["NAME"]).dump()
