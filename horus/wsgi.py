from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from django.core.wsgi import get_wsgi_application
from django.db import InterfaceError, OperationalError, connection

from horus import settings_module
from horus.core import sentry
from horus.core.db import storage


def _check_database() -> None:
    """An outage is no reason not to start: requests are answered with 503 until it ends."""
    with closing(connection), suppress(OperationalError, InterfaceError):
        storage.check_database_is_supported()


settings_module.choose()

application = get_wsgi_application()
sentry.start()

# Some servers import this inside an event loop, where Django refuses to query.
with ThreadPoolExecutor() as _thread:
    _thread.submit(_check_database).result()
