"""The handlers that ship with Horus."""

from typing import Any

from horus.core.errors import Refusal, explain
from horus.core.inputs import Input


def checked_payload(shape: type[Input], payload: Any) -> dict[str, Any]:
    try:
        return shape.check({} if payload is None else payload)
    except Refusal as refusal:
        raise ValueError(f"The payload is not valid. {explain(refusal)}") from None
