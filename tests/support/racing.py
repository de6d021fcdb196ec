"""Calls that really overlap: a thread and a database connection for each."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

needs_row_locks = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer")


def at_once(calls):
    """Release the calls together, and return their results in order."""
    calls = list(calls)
    line = threading.Barrier(len(calls))

    def run(call):
        try:
            connection.ensure_connection()
            line.wait(30)
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))
