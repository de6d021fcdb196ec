"""Who is at the other end of a request's TCP connection."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from django.http import HttpRequest


def peer(request: HttpRequest) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def peer_is_in(request: HttpRequest, networks: Iterable[IPv4Network | IPv6Network]) -> bool:
    address = peer(request)
    return address is not None and any(address in network for network in networks)
