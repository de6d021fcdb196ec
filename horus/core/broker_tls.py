"""What every connection to a Celery broker has in common."""

import ssl
from typing import Any
from urllib.parse import urlsplit


def tls_options(url: str) -> dict[str, Any] | None:
    """Kombu's `ssl` argument, such that the broker's certificate and host name are checked.

    Left alone, kombu checks neither for Redis, and no host name for AMQP.
    A URL's own `ssl_*` parameters take the place of these, and redis-py checks unless they say otherwise.
    """
    match url.partition("://")[0].lower():
        case "rediss":
            return {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        case "amqps":
            return {"cert_reqs": ssl.CERT_REQUIRED, "server_hostname": urlsplit(url.split(";")[0]).hostname}
    return None


def expect_next_host(connection: Any) -> None:
    """Call before a failover: kombu would check the next AMQP broker against the last one's name."""
    if connection.alt and isinstance(connection.ssl, dict) and "server_hostname" in connection.ssl:
        # None stands for the host that is being connected to.
        connection.ssl["server_hostname"] = None
