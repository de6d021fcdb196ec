"""The providers that a model's name may begin with.

pydantic-ai takes seconds to import, so the web process and the commands read this table instead.
A test holds the two together.
"""

import os
from dataclasses import dataclass

from horus.core.extras import how_to_install, is_installed


@dataclass(frozen=True)
class Provider:
    # The variables that may hold its key. The first that is set counts.
    keys: tuple[str, ...] = ()
    # False where there is another way to sign in, or no need to.
    needs_key: bool = True
    # Horus's extra that installs its SDK.
    extra: str = ""
    # For a provider that is called as any compatible server is, rather than by its own SDK.
    base_url: str = ""

    @property
    def key_variable(self) -> str:
        default = self.keys[0] if self.needs_key else ""
        return next((name for name in self.keys if os.environ.get(name, "").strip()), default)


_OPENAI = Provider(("OPENAI_API_KEY",))
_AZURE = Provider(("AZURE_OPENAI_API_KEY",))
_BEDROCK = Provider(("AWS_BEARER_TOKEN_BEDROCK",), needs_key=False, extra="bedrock")
_GATEWAY_KEYS = ("PYDANTIC_AI_GATEWAY_API_KEY", "PAIG_API_KEY")
_USUAL_KEY = (
    *("anthropic", "cerebras", "crusoe", "deepseek", "fireworks", "meta", "moonshotai", "nebius"),
    *("openrouter", "otari", "ovhcloud", "sambanova", "stav", "together", "zai"),
)

PROVIDERS = {name: Provider((f"{name.upper()}_API_KEY",)) for name in _USUAL_KEY} | {
    "alibaba": Provider(("ALIBABA_API_KEY", "DASHSCOPE_API_KEY")),
    "azure": _AZURE,
    "azure-responses": _AZURE,
    "bedrock": _BEDROCK,
    "bedrock-mantle": _BEDROCK,
    "cloudflare": Provider(("CLOUDFLARE_API_TOKEN",)),
    "cohere": Provider(("CO_API_KEY",), extra="cohere"),
    "gateway/anthropic": Provider(_GATEWAY_KEYS),
    "gateway/bedrock": Provider(_GATEWAY_KEYS, extra="bedrock"),
    "gateway/google": Provider(_GATEWAY_KEYS, extra="google"),
    "gateway/google-cloud": Provider(_GATEWAY_KEYS, extra="google"),
    "gateway/groq": Provider(_GATEWAY_KEYS, extra="groq"),
    "gateway/openai": Provider(_GATEWAY_KEYS),
    "github-copilot": Provider(
        ("GITHUB_COPILOT_API_KEY", "GITHUB_COPILOT_API_TOKEN", "COPILOT_GITHUB_TOKEN")
    ),
    "google": Provider(("GOOGLE_API_KEY", "GEMINI_API_KEY"), extra="google"),
    "google-cloud": Provider(needs_key=False, extra="google"),
    "groq": Provider(("GROQ_API_KEY",), extra="groq"),
    "heroku": Provider(("HEROKU_INFERENCE_KEY",)),
    "huggingface": Provider(("HF_TOKEN",), extra="huggingface"),
    "mistral": Provider(("MISTRAL_API_KEY",), extra="mistral"),
    "ollama": Provider(("OLLAMA_API_KEY",), needs_key=False),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "snowflake": Provider(("SNOWFLAKE_TOKEN",)),
    "vercel": Provider(("VERCEL_AI_GATEWAY_API_KEY", "VERCEL_OIDC_TOKEN")),
    "vllm": Provider(("VLLM_API_KEY",), needs_key=False),
    # Its SDK and Celery need different versions of `packaging`.
    "xai": Provider(("XAI_API_KEY",), base_url="https://api.x.ai/v1"),
}

_PERSONAL = "It signs in as a person. Write openai:NAME."
# pydantic-ai knows these too. Its others are not for conversation: speech, embeddings and decisions.
UNSUITABLE = {
    "github": "GitHub has closed that service.",
    "google-interactions": "Its SDK's own retries would pass by the budget. Write google:NAME.",
    "litellm": "Give a base URL for the proxy, and the model's name alone.",
    "openai-chatgpt": _PERSONAL,
    "openai-codex": _PERSONAL,
}

# What shows that an extra is installed.
EXTRAS = {
    "bedrock": "boto3",
    "cohere": "cohere",
    "google": "google.genai",
    "groq": "groq",
    "huggingface": "huggingface_hub",
    "mistral": "mistralai",
}


def fault_in(model: str) -> str | None:
    """Why a model without a base URL cannot be called, if it cannot."""
    provider, _, name = model.partition(":")
    if provider in UNSUITABLE:
        return f"Horus does not call models through {provider}. {UNSUITABLE[provider]}"
    if provider not in PROVIDERS or not name:
        return (
            f"Write PROVIDER:NAME, or give a base URL for {model}. "
            f"The providers are {', '.join(sorted(PROVIDERS))}."
        )
    if (extra := PROVIDERS[provider].extra) and not is_installed(EXTRAS[extra]):
        return f"Models of {provider} need the {extra} extra. {how_to_install(extra)}"
    return None
