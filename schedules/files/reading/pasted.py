"""What a chat or a web page leaves in text that is copied from it."""

import re
import unicodedata

# They look like a space, or like nothing, and neither YAML nor cron takes them for one.
FALSE_SPACE = "[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000]"
FENCE = "(```|~~~)"

ABOUT_A_FENCE = "it is a Markdown code fence. Keep only what is between the fences."


def about_false_space(text: str) -> str | None:
    """Names the first one in the text."""
    if not (found := re.search(FALSE_SPACE, text)):
        return None
    name = unicodedata.name(found[0]).lower()
    return f"it has an invisible character, U+{ord(found[0]):04X} ({name}). Replace each with a plain space."
