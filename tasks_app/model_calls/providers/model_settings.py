"""Checks a profile's `model_settings`, which go to pydantic-ai with each call."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from horus.core.errors import ValidationError
from horus.core.text import clean_json, cut

MAX_CHARACTERS = 20_000

_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_TIERS = ("auto", "default", "flex", "priority")

_Rule = tuple[str, Callable[[Any], bool]]


def _list_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and all(type(item) is kind for item in value)


def _object_of(kind: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and _list_of(kind)(list(value.values()))


_NUMBER: _Rule = "a number", lambda value: type(value) in (int, float)
_WHOLE: _Rule = "a whole number", lambda value: type(value) is int
_FLAG: _Rule = "true or false", lambda value: type(value) is bool

COMMON: dict[str, _Rule] = {
    "temperature": _NUMBER,
    "top_p": _NUMBER,
    "top_k": _WHOLE,
    "seed": _WHOLE,
    "presence_penalty": _NUMBER,
    "frequency_penalty": _NUMBER,
    "logit_bias": ("an object of whole numbers", _object_of(int)),
    "stop_sequences": ("a list of strings", _list_of(str)),
    "parallel_tool_calls": _FLAG,
    "thinking": (
        f"true, false or one of {', '.join(_EFFORTS)}",
        lambda value: type(value) is bool or value in _EFFORTS,
    ),
    "thinking_summary": _FLAG,
    "cache": ("true, false, a time such as 1h, or an object", lambda value: type(value) in (bool, str, dict)),
    "service_tier": (f"one of {', '.join(_TIERS)}", lambda value: value in _TIERS),
    "extra_headers": ("an object of strings", _object_of(str)),
    "extra_body": ("an object", lambda value: type(value) is dict),
}
# A provider's own settings are passed on unread.
PREFIXES = (
    *("anthropic_", "bedrock_", "cerebras_", "cloudflare_", "cohere_", "deepseek_", "google_", "groq_"),
    *("huggingface_", "mistral_", "ollama_", "openai_", "openrouter_", "snowflake_", "zai_"),
)

# These are in lower case and without underscores, as providers spell them both ways.
_OUTPUT_LIMITS = (
    *("maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens", "maxgenlen", "numpredict"),
    "npredict",
)
_ANSWER_COUNTS = ("n", "bestof", "candidatecount")
# A `max_tokens` in one of these is a share of the limit on output.
_WITHIN_THE_LIMIT = ("reasoning", "openrouter_reasoning")
_SET_BY_HORUS = (
    *("model", "models", "messages", "input", "contents", "instructions", "system", "tools", "tool_choice"),
    *("stream", "background", "openai_background", "openrouter_models"),
    *("max_retries", "timeout", "request_timeout", "first_event_timeout"),
)
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")


def check_model_settings(settings: Any) -> None:
    """Refuse what is misspelt, and what would let a call cost more than was reserved for it."""
    if not isinstance(settings, dict):
        raise ValidationError('Give a JSON object, such as {"temperature": 0.2}.')
    if clean_json(settings) != settings:
        raise ValidationError(
            "They hold what cannot be stored: NaN, an infinity, a NUL or very deep nesting."
        )
    if len(json.dumps(settings, ensure_ascii=False)) > MAX_CHARACTERS:
        raise ValidationError(f"They are longer than {MAX_CHARACTERS:,} characters.")
    for name in _names(settings):
        if (plain := name.replace("_", "").lower()) in _OUTPUT_LIMITS:
            raise ValidationError(f"Leave out {name}, and set the agent's max_output_tokens.")
        if plain in _ANSWER_COUNTS:
            raise ValidationError(f"Leave out {name}: a run uses one answer, and would pay for several.")
    for name, value in settings.items():
        _check_setting(name, value)
    for name in settings.get("extra_body", ()):
        _refuse_if_set_by_horus(name)
    for name in settings.get("extra_headers", ()):
        if name.lower() in _KEY_HEADERS:
            raise ValidationError(f"Leave out {name}: a key is named in api_key_env or api_key_secret.")


def _check_setting(name: str, value: Any) -> None:
    _refuse_if_set_by_horus(name)
    if name in COMMON:
        expected, fits = COMMON[name]
        if not fits(value):
            raise ValidationError(f"{name} must be {expected}.")
    elif name == "reasoning_effort":
        raise ValidationError("Write thinking, or openai_reasoning_effort, in place of reasoning_effort.")
    elif not name.startswith(PREFIXES):
        raise ValidationError(
            f"There is no setting named {cut(name, 100)}. Use {', '.join(COMMON)}, "
            "or a provider's own, such as openai_store. A server's own fields go in extra_body."
        )


def _refuse_if_set_by_horus(name: str) -> None:
    if name in _SET_BY_HORUS:
        raise ValidationError(f"Leave out {name}: Horus decides it for each call.")


def _names(value: Any) -> Iterator[str]:
    """The names of an object's fields, and of those in the objects that it holds."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name
            if name not in _WITHIN_THE_LIMIT:
                yield from _names(inner)
