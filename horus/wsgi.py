from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from django.core.wsgi import get_wsgi_application
from django.db import connection

from horus import settings_module
from horus.core import storage
from horus.core.outages import DATABASE_OUTAGE


def _check_database() -> None:
    """An outage is no reason not to start: requests are answered with 503 until it ends."""
    with closing(connection), suppress(*DATABASE_OUTAGE):
        storage.check_database_is_supported()


settings_module.choose()

application = get_wsgi_application()

# Some servers import this inside an event loop, where Django refuses to query.
with ThreadPoolExecutor() as _thread:
    _thread.submit(_check_database).result()
