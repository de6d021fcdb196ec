"""Keeps a run's requests within one model's context window, whether that is set, known or learnt.

Models count tokens in their own ways, so Horus counts bytes, and corrects itself when a provider refuses.
"""

import re
import sys
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.tools import ToolDefinition

from horus.core.text import as_bytes
from tasks_app.execution.base import Execution
from tasks_app.model_calls.admission import OUTPUT_TOKENS_UNDER_BUDGET
from tasks_app.model_calls.providers.failures import Failed
from tasks_app.models import Agent, StepType
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.targets.agent.loop.trimming import Trimmer

# Trimming expects code and JSON. A request is given up only if it would be too long even as prose.
DENSE_BYTES_PER_TOKEN = 3
PROSE_BYTES_PER_TOKEN = 4
# A server may be restarted with a larger window.
REMEMBER_SECONDS = 3600

# In the words of OpenAI, vLLM and OpenRouter; of Google; and of Anthropic.
_STATED_WINDOW = re.compile(r"(?:maximum context length is |tokens allowed \(|tokens > )(\d{3,9})\b")
_ADVICE = (
    "The instructions, the tools, the prompt and the last reply alone do not fit the model's context window. "
    "Shorten the prompt, offer fewer tools, lower max_output_tokens, or use a larger window (context_tokens)."
)

Send = Callable[[list[ModelMessage], Sequence[ToolDefinition]], Awaitable[ModelResponse]]

# The limits that this process has learnt from refusals, and until when, so that later runs are not refused.
_learnt: dict[Hashable, tuple[int, float]] = {}


class ContextWindow:
    def __init__(self, execution: Execution, agent: Agent, endpoint: Endpoint, known: int | None) -> None:
        self._execution = execution
        self._max_output_tokens = agent.max_output_tokens
        self._tokens = (agent.context_tokens if endpoint == endpoints_of(agent)[0] else None) or known
        # By agent too, since what fits depends on its kind of text and on the room for its answers.
        self._key = agent.pk, endpoint.model, endpoint.base_url, self._tokens, agent.max_output_tokens
        self._limit = self._bytes_within(self._tokens) if self._tokens else None
        learnt, until = _learnt.get(self._key, (0, 0))
        if time.monotonic() < until:
            self._limit = learnt
        self._trimmer: Trimmer | None = None
        self._preamble = 0
        self._traced = ""

    async def send(
        self, messages: list[ModelMessage], tools: Sequence[ToolDefinition], call: Send
    ) -> ModelResponse:
        """Call with as much of the conversation as fits, and with less for as long as that is refused."""
        while True:
            try:
                return await call(self._fit(messages, tools) if self._limit else messages, tools)
            except Failed as failure:
                if not failure.is_overflow:
                    raise
                self._learn(failure, messages, tools)

    def _fit(self, messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> list[ModelMessage]:
        kept, trimmer = self._trim(messages, tools)
        if self._tokens and self._preamble + trimmer.size > self._tokens * PROSE_BYTES_PER_TOKEN:
            # Some servers would cut the request without a word.
            raise Failed(f"{_ADVICE} The window is {self._tokens:,} tokens.")
        if trimmer.summary != self._traced:
            self._traced = trimmer.summary
            self._execution.step(StepType.LOG, "context window", output=trimmer.summary)
        return kept

    def _trim(
        self, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> tuple[list[ModelMessage], Trimmer]:
        if self._trimmer is None:
            offered = [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools]
            self._preamble = len(as_bytes([getattr(messages[-1], "instructions", ""), offered]))
            self._trimmer = Trimmer((self._limit or sys.maxsize) - self._preamble)
        return self._trimmer.trim(messages), self._trimmer

    def _size(self, messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> int:
        _, trimmer = self._trim(messages, tools)
        return self._preamble + trimmer.size

    def _learn(self, failure: Failed, messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> None:
        """Lower the limit until the request is smaller than the one refused, or raise if it cannot be."""
        refused = self._size(messages, tools)
        stated = _STATED_WINDOW.search(str(failure))
        limit = self._bytes_within(int(stated[1])) if stated else refused
        self._limit, self._trimmer = limit if limit < refused else refused * 2 // 3, None
        if self._size(messages, tools) >= refused:
            raise Failed(f"{failure} {_ADVICE}")
        _learnt[self._key] = self._limit, time.monotonic() + REMEMBER_SECONDS

    def _bytes_within(self, tokens: int) -> int:
        answer = self._max_output_tokens or min(OUTPUT_TOKENS_UNDER_BUDGET, tokens // 4)
        return max(tokens - answer, tokens // 4, 1) * DENSE_BYTES_PER_TOKEN
