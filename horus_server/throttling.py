"""Limits on sign-in attempts and API requests, counted in Redis so that they hold across web processes.

While Redis is away nothing is throttled: the API stays up for as long as the database does.
"""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin
from rest_framework.throttling import BaseThrottle

from horus.core import redis
from horus.core.api.peers import peer

if TYPE_CHECKING:
    from rest_framework.request import Request
    from rest_framework.views import APIView

SIGN_INS_PER_NAME = 10
SIGN_INS_PER_ADDRESS = 60


def seconds_to_wait(who: str, per_minute: int) -> int:
    """Count an attempt. Zero if it is within this minute's allowance."""
    minute, second = divmod(int(time.time()), 60)
    key = f"horus:throttle:{hashlib.sha256(who.encode()).hexdigest()[:32]}:{minute}"
    with redis.if_available() as client:
        if client is not None:
            pipeline = client.pipeline()
            pipeline.incr(key)
            pipeline.expire(key, 120)
            if pipeline.execute()[0] > per_minute:
                return 60 - second
    return 0


def client_address(request: HttpRequest) -> str:
    """The nearest address in the chain that is not a trusted proxy's. The rest could be made up."""
    address = peer(request)
    chain = request.headers.get("X-Forwarded-For", "").split(",")
    with suppress(ValueError):
        while chain and address and any(address in network for network in settings.HORUS_TRUSTED_PROXIES):
            address = ip_address(chain.pop().strip())
    return str(address)


class ApiThrottle(BaseThrottle):
    _wait = 0

    def allow_request(self, request: "Request", view: "APIView") -> bool:
        if settings.HORUS_API_REQUESTS_PER_MINUTE and request.user.is_authenticated:
            self._wait = seconds_to_wait(f"api {request.user.pk}", settings.HORUS_API_REQUESTS_PER_MINUTE)
        return not self._wait

    def wait(self) -> int:
        return self._wait


class SignInThrottle(MiddlewareMixin):
    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], *arguments: Any
    ) -> HttpResponse | None:
        if (
            request.method != "POST"
            or not request.resolver_match
            or request.resolver_match.url_name != "login"
        ):
            return None
        # Counted with the address, so that a stranger's guesses cannot lock the account's owner out.
        address, name = client_address(request), request.POST.get("username", "").strip().lower()
        wait = max(
            seconds_to_wait(f"sign-in {address}", SIGN_INS_PER_ADDRESS),
            seconds_to_wait(f"sign-in {address} {name}", SIGN_INS_PER_NAME),
        )
        if not wait:
            return None
        message = f"Too many attempts to sign in. Try again in {wait} seconds."
        return HttpResponse(message, "text/plain", status=429, headers={"Retry-After": str(wait)})
