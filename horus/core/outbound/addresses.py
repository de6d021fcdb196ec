"""Which IP addresses may be dialled.

The ranges are spelled out because `ipaddress.is_global` answers differently from one Python release to the
next, and calls multicast, site-local and translated addresses global.
"""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


def _networks(*ranges: str) -> tuple[Network, ...]:
    return tuple(map(ip_network, ranges))


# Unspecified, multicast and broadcast: none of them names one host.
_NEVER = _networks("0.0.0.0/8", "224.0.0.0/4", "255.255.255.255/32", "::/128", "ff00::/8")
_ONLY_IF_LISTED = _networks(
    "169.254.0.0/16",  # Link-local, where most clouds hand out a machine's credentials.
    "100.100.100.200/32",  # Alibaba Cloud does so here,
    "168.63.129.16/32",  # Azure here,
    "fd00:ec2::/32",  # AWS here,
    "fd20:ce::254/128",  # and Google Cloud here.
    "192.0.0.0/24",  # Protocol assignments.
    "192.88.99.0/24",  # 6to4 relays.
    "2001::/23",  # Protocol assignments, Teredo tunnels among them.
)
_PRIVATE = _networks(
    *("127.0.0.0/8", "::1/128"),
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10"),
    # Set aside for documentation, benchmarks and the future, and so borrowed by VPNs and clusters.
    *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20"),
    *("198.18.0.0/15", "240.0.0.0/4"),
)
# Any other IPv6 address, link-local included, is public only inside the global unicast range.
_PUBLIC = _networks("0.0.0.0/0", "2000::/3")
# Mapped, translated and NAT64 addresses, which end in the IPv4 address they lead to.
_ENDS_IN_IPV4 = _networks("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")


def may_dial(address: Address, listed: Iterable[Network], private: bool) -> bool:
    address = _destination(address)
    if _within(address, _NEVER):
        return False
    if _within(address, listed):
        return True
    if _within(address, _ONLY_IF_LISTED):
        return False
    if _within(address, _PRIVATE):
        return private
    return _within(address, _PUBLIC)


def reaches_cloud_credentials(network: Network) -> bool:
    """Whether listing it would open an address that even an operator's callbacks may not reach."""
    return any(network.version == each.version and network.overlaps(each) for each in _ONLY_IF_LISTED)


def _destination(address: Address) -> Address:
    if isinstance(address, IPv4Address):
        return address
    if _within(address, _ENDS_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or address


def _within(address: Address, networks: Iterable[Network]) -> bool:
    return any(address in network for network in networks)
