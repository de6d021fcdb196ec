"""Recognises a curl command that a callback can stand in for. In any doubt, the command stays a command."""

import math
import re
import shlex
from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any

from horus.core.outbound import rules
from horus.core.text import MASK
from tasks_app.targets.callback.target import METHODS
from tasks_app.targets.inputs import DAY_SECONDS

TIMEOUT_SECONDS = 3600

COMMAND = re.compile(r"(/usr(/local)?/bin/|/bin/)?curl[ \t]")
_DISCARDED_OUTPUT = re.compile(r"([ \t]([12&]?>>?[ \t]*/dev/null|2>&1)[ \t]*)$")
# Words in which a shell expands nothing. An unquoted ? is a pattern, but one that no file's name fits.
_PLAIN_WORDS = re.compile(r"""(?:[\w \t%+,./:=?@-]|'[^']*'|"(?:[^"$`\\]|\\")*")*""")
_STEERS_CURL = re.compile(r".*_proxy|curl_.*|ssl_cert_.*", re.IGNORECASE)

_QUIET = ("--silent", "--show-error", "--fail", "--fail-with-body", "--no-progress-meter")
_SHORT = {
    "s": "--silent",
    "S": "--show-error",
    "f": "--fail",
    "I": "--head",
    "o": "--output",
    "d": "--data",
    "X": "--request",
    "H": "--header",
    "A": "--user-agent",
    "u": "--user",
    "m": "--max-time",
}
_DATA = ("--data", "--data-raw", "--data-binary", "--json")
_WITH_VALUE = (*_DATA, "--output", "--request", "--header", "--user-agent", "--user", "--max-time", "--url")


class NotSimple(Exception):
    """The message completes "It stays a command, because"."""


def as_callback(command: str, variables: Mapping[str, str]) -> dict[str, Any]:
    """The fields of a schedule that makes the same request."""
    for name in filter(_STEERS_CURL.fullmatch, variables):
        raise NotSimple(f"{name} is set")
    while match := _DISCARDED_OUTPUT.search(command):
        command = command[: match.start()].rstrip(" \t")
    if not _PLAIN_WORDS.fullmatch(command):
        raise NotSimple("it needs a shell")
    options = list(_options(shlex.split(command)[1:]))
    last = dict(options)
    if last.get("--output", "/dev/null") != "/dev/null":
        raise NotSimple("it saves the reply")
    body = _body(options)
    method = last.get("--request", "HEAD" if "--head" in last else "GET" if body is None else "POST")
    if method not in METHODS or (body is not None and method in ("GET", "HEAD")):
        raise NotSimple("a callback cannot use its method in that way")
    fields: dict[str, Any] = {"handler_url": _url(options), "method": method}
    if headers := _headers(options, has_body=body is not None):
        fields["headers"] = headers
    if method not in ("GET", "HEAD"):
        # Without one, Horus would send its own JSON.
        fields["body"] = body or ""
    return fields | {"timeout_secs": _timeout(last.get("--max-time", "0"))}


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option by its long name, with its value."""
    while words:
        word, attached = words.pop(0), ""
        if not word.startswith("-"):
            yield "--url", word
            continue
        if not word.startswith("--"):
            word, attached = _SHORT.get(word[1:2], word[:2]), word[2:]
        if word in _WITH_VALUE and (attached or words):
            yield word, attached or words.pop(0)
        elif word in (*_QUIET, "--head"):
            yield word, ""
            words[:0] = [f"-{attached}"] if attached else []
        else:
            raise NotSimple(f"a callback has nothing like {word.partition('=')[0]}")


def _url(options: list[tuple[str, str]]) -> str:
    urls = [value for name, value in options if name == "--url"]
    if len(urls) != 1 or re.search(r"[{}\[\]]", urls[0]):
        raise NotSimple("it does not name one plain URL")
    try:
        rules.Reach(private=True).check_url(urls[0])
    except (rules.Malformed, rules.Forbidden) as error:
        raise NotSimple(f"a callback may not use its URL ({error})") from None
    return urls[0]


def _body(options: list[tuple[str, str]]) -> str | None:
    parts = [(name, value) for name, value in options if name in _DATA]
    if any(value.startswith("@") and name != "--data-raw" for name, value in parts):
        raise NotSimple("it sends a file")
    if len(parts) > 1 and any(name == "--json" or not value for name, value in parts):
        raise NotSimple("its body comes in parts")
    return "&".join(value for _, value in parts) if parts else None


def _headers(options: list[tuple[str, str]], *, has_body: bool) -> dict[str, str]:
    last = dict(options)
    implied = {"Content-Type": "application/x-www-form-urlencoded"} if has_body else {}
    if "--json" in last:
        implied = {"Content-Type": "application/json", "Accept": "application/json"}
    if "--user-agent" in last:
        implied["User-Agent"] = last["--user-agent"]
    if "--user" in last:
        if ":" not in last["--user"]:
            raise NotSimple("it asks for a password")
        implied["Authorization"] = f"Basic {b64encode(last['--user'].encode()).decode()}"
    given = [value.partition(":") for name, value in options if name == "--header"]
    names = {name.lower() for name, _, _ in given}
    headers = {name: value for name, value in implied.items() if name.lower() not in names}
    headers |= {name: value.strip() for name, _, value in given}
    if len(names) < len(given) or not all(headers.values()):
        raise NotSimple("it repeats a header, removes one or reads them from a file")
    if MASK in headers.values():
        raise NotSimple(f"a callback takes {MASK} for a header's stored value")
    try:
        rules.check_headers(headers)
    except rules.Malformed as error:
        raise NotSimple(f"a callback may not use its headers ({error})") from None
    return headers


def _timeout(max_time: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", max_time):
        raise NotSimple("its --max-time is not a number")
    return min(math.ceil(float(max_time)) or TIMEOUT_SECONDS, DAY_SECONDS)
