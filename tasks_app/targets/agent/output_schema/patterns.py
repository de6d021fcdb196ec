"""The regular expressions of an `output_schema`.

Rust's engine cannot backtrack, where Python's can take for ever. But it writes counted repeats out, so that
the seven characters of `\\w{150}` compile to 9 MB. Patterns are therefore weighed before they are compiled.
"""

import re

import pydantic_core

MAX_TOTAL_WEIGHT = 50_000

# A class weighs by the number of Unicode ranges in it.
_WEIGHTS = dict.fromkeys((r"\w", r"\W", r"\p", r"\P"), 100) | {
    r"\d": 10,
    r"\D": 10,
    r"\s": 3,
    r"\S": 3,
    ".": 3,
}
_ATOM = re.compile(r"\\[pPxuU]\{\w*\}|\\.|.", re.DOTALL)
_TOKEN = re.compile(
    r"\[(?P<members>\^?\]?(?:\[:\^?[a-z]+:\]|(?P<nested>\[)|\\.|[^\]\\])*)\]?"
    r"|\{(?:[\d\s]+,)?\s*0*(?P<times>[1-9]\d{0,9}|0)[\s,]*\}"
    rf"|{_ATOM.pattern}",
    re.DOTALL,
)
_VERBOSE = re.compile(r"\(\?[a-zA-Z]*x")


def weight(pattern: str) -> int:
    """About how long the pattern is with its repeats written out. Counting stops past the limit."""
    total, last = 0, 0
    group_starts = []
    # With comments or classes within classes, a count is taken to repeat all that stands before it.
    unclear = bool(_VERBOSE.search(pattern))
    for token in _TOKEN.finditer(pattern):
        unclear = unclear or bool(token["nested"])
        if token["times"]:
            last = total if unclear else last
            added = last * max(int(token["times"]) - 1, 0)
            total, last = total + added, last + added
        elif token[0] in ("*", "+", "?"):
            total, last = total + 1, last + 1
        elif token[0] == "(":
            group_starts.append(total)
        elif token[0] == ")" and group_starts:
            total += 1
            last = total - group_starts.pop()
        else:
            last = sum(_WEIGHTS.get(atom[:2], 1) for atom in _ATOM.findall(token["members"] or token[0]))
            total += last
        if total > MAX_TOTAL_WEIGHT:
            break
    return total


def matcher(pattern: str) -> pydantic_core.SchemaValidator:
    return pydantic_core.SchemaValidator(pydantic_core.core_schema.str_schema(pattern=pattern))
