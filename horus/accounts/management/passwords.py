"""A password is never an argument, where the shell's history and the process list would show it."""

import sys
from getpass import getpass

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from horus.accounts.models import Account

MAX_BYTES = 4096


def read_password(account: Account) -> str:
    try:
        password = _prompt() if sys.stdin.isatty() else _first_line()
        validate_password(password, account)
    except EOFError:
        raise CommandError("No password was given.") from None
    except UnicodeError:
        raise CommandError("The password is not valid UTF-8.") from None
    except ValidationError as error:
        raise CommandError(" ".join(error.messages)) from None
    return password


def _prompt() -> str:
    password = getpass("New password: ")
    if getpass("Again: ") != password:
        raise CommandError("The two passwords differ.")
    return password


def _first_line() -> str:
    line = sys.stdin.buffer.readline(MAX_BYTES + 1).rstrip(b"\r\n")
    if not line:
        raise EOFError
    if len(line) > MAX_BYTES:
        raise CommandError(f"The password is longer than {MAX_BYTES} bytes.")
    return line.decode()
