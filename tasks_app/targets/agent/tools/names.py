"""Names that every provider accepts. MCP allows more: dots, slashes, and 128 characters."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection

MAX_CHARACTERS = 64
_DIGEST_CHARACTERS = 8


def simplified(name: str) -> str:
    simple = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    # Google wants a letter or an underscore first.
    return simple if re.match(r"[A-Za-z_]", simple) else f"_{simple}"


def offered_names(names: Collection[str]) -> dict[str, str]:
    """What the model calls each tool. The order does not matter, so a run that resumes gets the same."""
    uses = Counter(map(simplified, names))
    offered = {}
    for name in names:
        simple = simplified(name)
        if len(simple) > MAX_CHARACTERS or (simple != name and uses[simple] > 1):
            digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:_DIGEST_CHARACTERS]
            simple = f"{simple[: MAX_CHARACTERS - _DIGEST_CHARACTERS - 1]}_{digest}"
        offered[name] = simple
    return offered
