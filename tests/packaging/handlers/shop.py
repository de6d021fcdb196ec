"""A user's handler and tool. They sit in a folder of their own, so that the checkout stays off the path."""

from importlib.util import find_spec

import horus


@horus.task("describe-installation")
def describe_installation(ctx, payload):
    return {"horus": horus.__file__, "has_pytest": find_spec("pytest") is not None}


@horus.tool
def price(item: str) -> str:
    """What an item costs."""
    return f"{item} costs 3"
