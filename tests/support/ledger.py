"""Reads a deployment's database from outside, as an auditor would."""

import psycopg


def rows(deployment, query, *parameters):
    """A connection for each query, so that it works across restarts of the server."""
    with psycopg.connect(deployment.env["DATABASE_URL"], autocommit=True) as database:
        cursor = database.execute(query, parameters or None)
        return cursor.fetchall() if cursor.description else []


def count(deployment, where, table="tasks_app_run"):
    return rows(deployment, f"SELECT count(*) FROM {table} WHERE {where}")[0][0]
