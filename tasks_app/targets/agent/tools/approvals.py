"""How a tool call is put to a person, who must be able to read all that they approve."""

import json
import re
from collections.abc import Collection

from horus.core.text import as_text, redact
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.tools.base import Arguments, ToolError

# Well within what a run stores of a question, so that none of it is cut.
MAX_QUESTION_CHARACTERS = 200_000
REPEATS_A_CREDENTIAL = "The run cannot pause, because a tool call's arguments repeat a credential."

# Python calls these printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def question_about(tool: str, arguments: Arguments, secrets: Collection[str]) -> str:
    question = "".join(map(_visible, f"May the agent call {tool} with {as_text(arguments)}?"))
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise ToolError("The arguments are too long to be shown for approval.")
    # A mask would hide a part of what is approved.
    if redact([arguments, question], secrets) != [arguments, question]:
        raise EndTurn.failure(REPEATS_A_CREDENTIAL)
    return question


def _visible(character: str) -> str:
    """The character, or its JSON escape if it is invisible or would reorder the text around it."""
    if character.isprintable() and not _BLANK.match(character):
        return character
    return json.dumps(character)[1:-1]
