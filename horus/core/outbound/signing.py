"""Makes the secret with which an account's callbacks are signed. Migrations name this path."""

from base64 import b64encode
from secrets import token_bytes


def new_secret() -> str:
    return "whsec_" + b64encode(token_bytes(32)).decode()
