"""Reads settings from the environment. A bad value stops the boot and names the setting."""

import json
import os
import re
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from dotenv.parser import parse_stream

T = TypeVar("T")

CHECKOUT = Path(__file__).resolve().parent.parent

_SMTP_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465, "smtp+ssl": 465}
_STARTTLS_PORTS = (25, 587, 2525, 2587)


def load_files() -> None:
    """Add the variables of the settings files to the environment, which wins over them."""
    if named := text("HORUS_ENV_FILE"):
        _load(Path(named).expanduser(), "HORUS_ENV_FILE")
        return
    if _checkout_has_settings():
        _load(CHECKOUT / ".env", "The settings file")
    if os.path.isfile(data_folder() / ".env"):  # noqa: PTH113 - Path.is_file raises on an unreadable folder
        _load(data_folder() / ".env", "The settings file")


def settings_file() -> Path:
    """The file in which to put a setting so that it is read, and wins. It may not exist yet."""
    if named := text("HORUS_ENV_FILE"):
        return Path(named).expanduser().absolute()
    return CHECKOUT / ".env" if _checkout_has_settings() else data_folder() / ".env"


def _checkout_has_settings() -> bool:
    return (CHECKOUT / "manage.py").is_file() and (CHECKOUT / ".env").is_file()


def _load(path: Path, label: str) -> None:
    try:
        with path.open(encoding="utf-8-sig") as file:
            # django-environ's own reader skips `NAME = value` with a warning that quotes the value.
            lines = list(parse_stream(file))
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(f"{label} {path} cannot be read: {error}") from None
    for line in lines:
        if line.error:
            raise ImproperlyConfigured(f"{label} {path}: line {line.original.line} is not NAME=value.")
    for name, value in {line.key: line.value for line in lines if line.key}.items():
        os.environ.setdefault(name, value or "")


def data_folder() -> Path:
    return Path(text("HORUS_DATA_DIR") or platformdirs.user_data_dir("horus")).expanduser().absolute()


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def program(name: str) -> str:
    """A path, or a name on the PATH. Links stay, since a virtual environment's Python is one."""
    value = text(name)
    return str(Path(value).expanduser().absolute()) if os.sep in value else value


def parsed(name: str, default: str, parse: Callable[[str], T], expected: str, *, secret: bool = False) -> T:
    value = text(name, default)
    try:
        return parse(value)
    except (ValueError, KeyError, ImproperlyConfigured):
        found = "" if secret else f", not {value!r}"
        raise ImproperlyConfigured(f"{name} must be {expected}{found}.") from None


def flag(name: str) -> bool:
    words = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
        ("false", "no", "off", "0"), False
    )
    return parsed(name, "false", lambda value: words[value.lower()], "true or false")


def choice(name: str, *options: str) -> str:
    """One of the options, in any letter case. The first is the default."""
    known = {option.lower(): option for option in options}
    return parsed(name, options[0], lambda value: known[value.lower()], f"one of {', '.join(options)}")


def whole(name: str, default: int, least: int = 0) -> int:
    expected = f"a whole number of at least {least}"
    return parsed(name, str(default), lambda value: int(_in_range(int(value), least)), expected)


def number(name: str, default: float, least: float = 0) -> float:
    expected = f"a number of at least {least}"
    return parsed(name, str(default), lambda value: _in_range(float(value), least), expected)


def _in_range(value: float, least: float) -> float:
    if not least <= value < 10**9:
        raise ValueError(value)
    return value


def names(name: str) -> tuple[str, ...]:
    return _split(text(name))


def _split(value: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in value.split(",") if item.strip())


def fernet_keys(name: str) -> tuple[str, ...]:
    def parse(value: str) -> tuple[str, ...]:
        # Fernet reads only base64's URL-safe alphabet.
        keys = _split(value.replace("+", "-").replace("/", "_"))
        if not all(re.fullmatch(r"[A-Za-z0-9_-]{43}=", key) for key in keys):
            raise ValueError(value)
        return keys

    expected = "a comma-separated list of keys such as `openssl rand -base64 32` prints"
    return parsed(name, "", parse, expected, secret=True)


def json_object(name: str) -> dict[str, Any]:
    def parse(value: str) -> dict[str, Any]:
        if not isinstance(found := json.loads(value), dict):
            raise ValueError(value)
        return found

    return parsed(name, "{}", parse, "a JSON object", secret=True)


def networks(name: str, default: str = "") -> tuple[IPv4Network | IPv6Network, ...]:
    def parse(value: str) -> tuple[IPv4Network | IPv6Network, ...]:
        return tuple(ip_network(item, strict=False) for item in _split(value))

    return parsed(name, default, parse, "a comma-separated list of networks such as 10.0.0.0/8")


def url(name: str, *schemes: str) -> str:
    def parse(value: str) -> str:
        parts = urlsplit(value)
        if value and (parts.scheme not in schemes or not parts.hostname or parts.port == 0):
            raise ValueError(value)
        return value.rstrip("/")

    return parsed(name, "", parse, f"a URL such as {schemes[0]}://host:port", secret=True)


def origins(name: str) -> tuple[str, ...]:
    def origin(value: str) -> str:
        parts = urlsplit(value.lower().removesuffix("/"))
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        if not parts.hostname or parts.port == 0 or parts.path or set("*@?#") & set(value):
            raise ValueError(value)
        # As a browser writes it.
        return f"{parts.scheme}://{parts.netloc.removesuffix(f':{usual_port}')}"

    expected = "a comma-separated list of origins such as https://app.example"
    return parsed(name, "", lambda value: tuple(map(origin, _split(value))), expected)


def database(name: str, default: Path) -> dict[str, Any]:
    def parse(value: str) -> dict[str, Any]:
        if not value:
            return {"ENGINE": "django.db.backends.sqlite3", "NAME": str(default)}
        if urlsplit(value).scheme not in ("postgres", "postgresql", "sqlite"):
            raise ValueError(value)
        config: dict[str, Any] = environ.Env.db_url_config(value)
        if config["NAME"] in ("", ":memory:"):
            raise ValueError(value)
        return config

    return parsed(name, "", parse, "a URL such as postgres://user:password@host:5432/horus", secret=True)


def mail(name: str) -> dict[str, Any]:
    def parse(value: str) -> dict[str, Any]:
        parts = urlsplit(value)
        if parts.scheme not in _SMTP_PORTS or not parts.hostname:
            raise ValueError(value)
        # django-environ takes smtps for STARTTLS, which is right only on a port that begins in plain text.
        if parts.scheme == "smtps" and parts.port not in _STARTTLS_PORTS:
            value = parts._replace(scheme="smtp+ssl").geturl()
        config = {"EMAIL_USE_TLS": False, "EMAIL_USE_SSL": False, **environ.Env.email_url_config(value)}
        if config["EMAIL_USE_TLS"] and config["EMAIL_USE_SSL"]:
            raise ValueError(value)
        return config | {"EMAIL_PORT": parts.port or _SMTP_PORTS[parts.scheme]}

    expected = "a URL such as smtp+tls://user:password@host:587"
    return parsed(name, "smtp://localhost:25", parse, expected, secret=True)


def link_template(name: str) -> str:
    ids = dict.fromkeys(("route", "schedule_id", "run_id", "conversation_id"), "")

    def checked(template: str) -> str:
        try:
            if template and not re.fullmatch(r"https?://[^\s/]+\S*", template.format(**ids)):
                raise ValueError
        except (IndexError, AttributeError):
            raise ValueError from None
        return template

    return parsed(name, "", checked, "an http or https URL that may hold {" + "}, {".join(ids) + "}")
