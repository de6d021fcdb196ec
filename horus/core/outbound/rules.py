"""What may be sent, and where. Nothing here touches the network, and no message repeats a secret."""

import re
import string
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import quote, unquote

from yarl import URL

from horus.core.outbound.addresses import Address, Network, may_dial

MAX_URL_LENGTH = 4096
MAX_HEADERS = 50
MAX_HEADER_BYTES = 16 * 1024

_URL = re.compile(r"(?P<scheme>https?)://(?P<authority>[^/?]*)(?P<target>.*)", re.I | re.S | re.A)
_MASKED = re.compile("[?#@]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_AUTHORITY = re.compile(r"(\[[0-9a-fA-F.]*:[0-9a-fA-F:.]+\]|[^\[\]:]+)(:[0-9]*)?")
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")
# The system's resolver reads such a host as an address: 2130706433, 0x7f.1 and 127.1 are all loopback.
_ENDS_IN_NUMBER = re.compile(r"(^|\.)([0-9]+|0x[0-9a-f]*)\.?$")
# Some servers take a backslash for a slash, and drop what follows a semicolon.
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?([/\\;]|$)")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"([!-~]([\t -~]*[!-~])?)?")
_OWN_HEADER = re.compile(
    r"host|content-length|accept-encoding|expect|webhook-.*"
    r"|connection|keep-alive|te|trailer|transfer-encoding|upgrade|proxy-.*"
)


class Malformed(ValueError):
    """The URL or header cannot be used at all."""


class Forbidden(ValueError):
    """The URL is one that this caller may not call."""


@dataclass(frozen=True)
class Reach:
    """Where one caller's requests may go: public addresses and `networks`, under one of `prefixes`.

    `private` adds private and loopback addresses. Prefixes of None allow any URL, and () none.
    """

    networks: tuple[Network, ...] = ()
    private: bool = False
    prefixes: tuple[str, ...] | None = None

    def __hash__(self) -> int:
        # It is hashed for every request. Networks are slow to hash, and nearly always the same.
        return hash((self.private, self.prefixes))

    def check_url(self, url: str) -> URL:
        """Return the URL to request. A name's addresses are checked later, when they are dialled."""
        return _check_url(self, url)

    def allows(self, address: Address | str) -> bool:
        if isinstance(address, str):
            address = ip_address(address)
        return may_dial(address, self.networks, self.private)


def check_prefix(prefix: str) -> str:
    """Return the prefix in the form to store."""
    url = parse_url(prefix)
    if "?" in prefix:
        raise Malformed("A prefix cannot have a query.")
    if "*" in prefix:
        raise Malformed("A prefix cannot have a wildcard: it already covers every path below it.")
    return str(url)


def mask(url: str) -> str:
    """Hide the query, and any credentials or fragment, of what may not even be a valid URL."""
    if not _MASKED.search(url):
        return url
    shown, *hidden = re.split(r"([?#])", url, maxsplit=1)
    shown = re.sub(r"^([^/@]*//)?[^/]*@", r"\1***@", shown)
    return f"{shown}{hidden[0]}***" if hidden else shown


def host_of(url: str) -> str:
    """The `Host` header for a URL that has been checked."""
    scheme, _, authority, *_ = url.split("/", 3)
    return str(_parse_origin(scheme[:-1].lower(), authority.partition("?")[0]).host_port_subcomponent)


def check_headers(headers: Mapping[str, str]) -> None:
    """Refuse a user's headers unless they can be sent as they are, beside those that Horus sets."""
    if len(headers) > MAX_HEADERS:
        raise Malformed(f"At most {MAX_HEADERS} headers are allowed.")
    if not all(isinstance(text, str) for header in headers.items() for text in header):
        raise Malformed("Header names and values must be strings.")
    if sum(len(name) + len(value) for name, value in headers.items()) > MAX_HEADER_BYTES:
        raise Malformed(f"Headers may take at most {MAX_HEADER_BYTES // 1024} KB in all.")
    seen = set()
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            # Not quoted, as it may be a whole "Name: value" line.
            raise Malformed("A header name must be made of letters, digits and !#$%&'*+-.^_`|~ only.")
        if _OWN_HEADER.fullmatch(name.lower()):
            raise Malformed(f"The header {name} is reserved for Horus.")
        if name.lower() in seen:
            raise Malformed(f"The header {name} is given twice.")
        if not _HEADER_VALUE.fullmatch(value):
            raise Malformed(f"The value of {name} must be printable ASCII, with no space at either end.")
        seen.add(name.lower())


@lru_cache(maxsize=16384)
def _check_url(reach: Reach, text: str) -> URL:
    url = parse_url(text)
    if reach.prefixes is not None:
        if not reach.prefixes:
            raise Forbidden("Callbacks are not enabled for this account.")
        if not any(_is_under(url, _parse_prefix(prefix)) for prefix in reach.prefixes):
            raise Forbidden("The URL is not under one of this account's allowed prefixes.")
    addresses = _known_addresses(url.raw_host or "")
    if addresses and not any(map(reach.allows, addresses)):
        raise Forbidden(f"The address {url.raw_host} is neither public nor in an allowed network.")
    return url


def parse_url(text: str) -> URL:
    if len(text) > MAX_URL_LENGTH:
        raise Malformed(f"The URL is longer than {MAX_URL_LENGTH} characters.")
    if not (parts := _URL.fullmatch(text)):
        raise Malformed("The URL must start with http:// or https://.")
    if _CONTROL.search(text):
        raise Forbidden("The URL must not contain a control character.")
    if "\\" in text:
        raise Forbidden("The URL must not contain a backslash.")
    if "#" in text:
        raise Forbidden("The URL must not have a fragment.")
    if "@" in parts["authority"]:
        raise Forbidden("The URL must not contain credentials.")
    if " " in text or not text.isprintable():
        raise Malformed("The URL contains a space or an unprintable character; percent-encode it.")
    origin = _parse_origin(parts["scheme"].lower(), parts["authority"])
    # Only what is not ASCII gets encoded: any other change would break a pre-signed URL.
    path, _, query = quote(parts["target"], safe=string.punctuation).partition("?")
    # Twice, since a proxy and the server behind it may each decode the path.
    if _DOT_SEGMENT.search(unquote(unquote(path))):
        raise Forbidden("The URL's path must not contain a . or .. segment.")
    return URL.build(
        scheme=origin.scheme, authority=origin.raw_authority, path=path, query_string=query, encoded=True
    )


_parse_prefix = lru_cache(maxsize=1024)(parse_url)


@lru_cache(maxsize=1024)
def _parse_origin(scheme: str, authority: str) -> URL:
    invalid = Malformed("The URL needs a valid host, and its port, if any, must be from 1 to 65535.")
    if not _AUTHORITY.fullmatch(authority):
        raise invalid
    try:
        origin = URL(f"{scheme}://{authority}")
        name = origin.host  # Broken punycode is noticed only when it is decoded.
    except ValueError:
        raise invalid from None
    if not name or origin.port == 0:
        raise invalid
    # Judged after yarl's IDNA mapping, which turns look-alike digits and dots into plain ones.
    host = origin.raw_host or ""
    if not _is_address(host):
        if len(host) > 254 or not _NAME.fullmatch(host):
            raise invalid
        if _ENDS_IN_NUMBER.search(host):
            raise Forbidden("A numeric host must be an IPv4 address written as four decimal numbers.")
    return origin


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=1024)
def _known_addresses(host: str) -> tuple[Address, ...]:
    """The addresses that a host stands for without asking DNS."""
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        return ip_address("127.0.0.1"), ip_address("::1")
    return (ip_address(host),) if _is_address(host) else ()


def _is_under(url: URL, prefix: URL) -> bool:
    if (url.scheme, url.raw_host, url.port) != (prefix.scheme, prefix.raw_host, prefix.port):
        return False
    return url.raw_path == prefix.raw_path or url.raw_path.startswith(prefix.raw_path.removesuffix("/") + "/")
