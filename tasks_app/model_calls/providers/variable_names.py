"""Tells the name of a variable or a secret from a key that was pasted in its place."""

import os
import re
from collections.abc import Mapping
from typing import Any

from django.core.validators import RegexValidator

from horus.core.errors import ValidationError
from horus.core.inputs import Name
from horus.core.text import MASK
from tasks_app.models import Agent
from tasks_app.spending.endpoints import endpoints_of

IDENTIFIER = re.compile(r"\A[A-Za-z_]\w*\Z", re.ASCII)

# Keys that begin in a well-known way. A key with a dash or a dot is no identifier to begin with.
_KNOWN_KEY = re.compile(
    r"(gsk|hf|r8|fw|gh[opsur]|github_pat|[sr]k(_live|_test)?)_(?=[A-Za-z]*\d|[A-Za-z]{24})[A-Za-z\d]{12}"
    r"|AIza\w{30}|A[KS]IA[A-Z\d]{16}"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def is_variable_name(text: str) -> bool:
    if not IDENTIFIER.match(text):
        return False
    return text in os.environ or not _looks_like_a_key(text)


def _looks_like_a_key(text: str) -> bool:
    return bool(_KNOWN_KEY.match(text)) or any(map(_is_random, text.split("_")))


def _is_random(part: str) -> bool:
    """Random text changes case, or between letters and digits, more often than words do.

    The longer it is, the less likely it is to be a name, so the fewer changes are asked of it.
    """
    words = len(_WORD.findall(part))
    return (len(part) >= 20 and len(part) < 3 * words) or (len(part) >= 32 and len(part) < 4.5 * words)


def check_variable_name(text: str) -> None:
    if not is_variable_name(text):
        raise ValidationError(
            "Give the name of a variable, not its value. Put the key in the workers' environment "
            "under a name such as MY_API_KEY, and give that name."
        )


class SecretName(Name):
    def __init__(self, **options: Any) -> None:
        spelling = RegexValidator(
            r"\A[A-Za-z0-9_][A-Za-z0-9_.-]*\Z",
            "Use only letters, digits and _ . -, and do not begin with . or -.",
        )
        super().__init__(100, validators=[spelling], **options)

    def to_internal_value(self, data: Any) -> str:
        name = super().to_internal_value(data)
        if name.startswith("sk-") or _looks_like_a_key(re.sub("[.-]", "_", name)):
            raise ValidationError("Give the name of a secret, such as model_key, and not its value.")
        return name


def mask_key(text: str) -> str:
    """A name as it may be shown. Release 0.1.0 stored any identifier, keys included."""
    return MASK if text and not is_variable_name(text) else text


def mask_secret_name(text: str) -> str:
    try:
        return str(SecretName().run_validation(text))
    except ValidationError:
        return MASK


def mask_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of an agent, a fallback or an MCP server, as they may be shown."""
    shown = dict(settings)
    if "api_key_env" in shown:
        shown["api_key_env"] = mask_key(shown["api_key_env"])
    if "env" in shown:
        shown["env"] = [mask_key(name) for name in shown["env"]]
    for name in shown.keys() & {"fallbacks", "mcp_servers"}:
        shown[name] = [mask_keys(item) for item in shown[name]]
    return shown


def key_variables(agent: Agent) -> set[str]:
    """The variables that a worker needs for this agent, as they may be shown."""
    names = [endpoint.key_variable for endpoint in endpoints_of(agent)]
    for server in agent.mcp_servers:
        names += [server.get("api_key_env", ""), *server.get("env", ())]
    return {mask_key(name) for name in names if name}


def key_secrets(agent: Agent) -> set[str]:
    """The secrets that a tenant needs for this agent."""
    names = [endpoint.api_key_secret for endpoint in endpoints_of(agent)]
    return {*names, *(server.get("api_key_secret", "") for server in agent.mcp_servers)} - {""}
