"""Shortens a conversation to a number of bytes: first its oldest tool results go, then its oldest turns.

Each time that it overflows, half of the room is freed. The start of the request then stays the same for many
steps, which providers' caches need. Each message is measured once, and none is ever changed.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from horus.core.text import as_text

RESULT_LEFT_OUT = "[This result is left out, to fit the context window. The call was made.]"
RESULT_CUT = "\n[The rest of this result is left out, to fit the context window.]"
TURNS_LEFT_OUT = "[Earlier messages and tool calls are left out here, to fit the context window.]"

# For the role, the ids and the punctuation around a part.
_FRAME_BYTES = 100
# Less of a result would tell the model nothing.
_LEAST_RESULT_BYTES = 200


def size_of(part: ModelRequestPart | ModelResponsePart) -> int:
    content = part.args if isinstance(part, ToolCallPart) else getattr(part, "content", "")
    return _FRAME_BYTES + len(as_text(content).encode(errors="replace"))


@dataclass(eq=False)
class _Turn:
    """What stays or goes as one: a prompt, or a reply with the results of its calls."""

    reply: ModelResponse | None
    parts: list[ModelRequestPart] = field(default_factory=list)
    size: int = 0


class Trimmer:
    def __init__(self, room: int) -> None:
        self.size = 0
        self.results_left_out = self.results_cut = self.turns_left_out = 0
        self._room = room - size_of(UserPromptPart(TURNS_LEFT_OUT))
        self._messages_seen = 0
        self._turns: deque[_Turn] = deque()
        self._with_results: deque[_Turn] = deque()
        self._prompt = _Turn(None)
        # Whether the turns that followed the prompt have begun to go, so that it stands before the rest.
        self._is_prompt_apart = False

    @property
    def summary(self) -> str:
        """What has been done so far, or "" while the conversation is whole."""
        counts = {
            "Tool results cut short": self.results_cut,
            "Tool results left out": self.results_left_out,
            "Messages left out": self.turns_left_out,
        }
        return " ".join(f"{what}: {count:,}." for what, count in counts.items() if count)

    def trim(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        """`messages` continue those of the last time. The prompt and the last turn always stay."""
        for turn in _turns_of(messages[self._messages_seen :]):
            self._add(turn)
        self._messages_seen = len(messages)
        if not self.summary:
            return messages

        kept: list[ModelMessage] = []
        parts = [*self._prompt.parts] if self._is_prompt_apart else []
        if self.turns_left_out:
            parts.append(UserPromptPart(TURNS_LEFT_OUT))
        for turn in self._turns:
            if turn.reply:
                kept += [ModelRequest(parts), turn.reply] if parts else [turn.reply]
                parts = []
            parts += turn.parts
        last = messages[-1]
        assert isinstance(last, ModelRequest)
        return [*kept, replace(last, parts=parts)]

    def _add(self, turn: _Turn) -> None:
        turn.size = sum(map(size_of, [*(turn.reply.parts if turn.reply else ()), *turn.parts]))
        self.size += turn.size
        if turn.reply is None:
            if self._is_prompt_apart:
                self._turns.appendleft(self._prompt)
            self._prompt, self._is_prompt_apart = turn, False
        elif self._prompt.size + turn.size > self._room:
            self._cut_results(turn)
        if self.size > self._room:
            needed = sum(each.size for each in {self._prompt, turn})
            self._make_room(target=(needed + self._room) // 2)
        self._turns.append(turn)
        self._with_results.append(turn)

    def _make_room(self, target: int) -> None:
        while self._with_results and self.size > target:
            turn = self._with_results.popleft()
            for place, part in enumerate(turn.parts):
                if isinstance(part, ToolReturnPart) and self.size > target:
                    self.results_left_out += self._shorten(turn, place, RESULT_LEFT_OUT)
                elif isinstance(part, ToolReturnPart):
                    self._with_results.appendleft(turn)
                    break
        # An answer does not outlive the earlier prompt that it answers.
        while self._turns and (self.size > target or (self._turns[0].reply and not self._is_prompt_apart)):
            turn = self._turns.popleft()
            if turn is self._prompt:
                self._is_prompt_apart = True
            else:
                self.size -= turn.size
                self.turns_left_out += 1

    def _cut_results(self, turn: _Turn) -> None:
        """The results share most of the room, and what a short one does not need goes to the others."""
        results = sorted(
            (size_of(part), place, as_text(part.content))
            for place, part in enumerate(turn.parts)
            if isinstance(part, ToolReturnPart)
        )
        others = self._prompt.size + turn.size - sum(size for size, _, _ in results)
        room = (self._room - others) * 3 // 4
        for done, (size, place, text) in enumerate(results):
            share = room // (len(results) - done)
            if size > share:
                length = max(share - _FRAME_BYTES - len(RESULT_CUT), _LEAST_RESULT_BYTES)
                start = text.encode(errors="replace")[:length].decode(errors="ignore")
                self.results_cut += self._shorten(turn, place, start + RESULT_CUT)
            room -= min(size, share)

    def _shorten(self, turn: _Turn, place: int, content: str) -> bool:
        result = turn.parts[place]
        assert isinstance(result, ToolReturnPart)
        shorter = ToolReturnPart(result.tool_name, content, result.tool_call_id, outcome=result.outcome)
        if (saved := size_of(result) - size_of(shorter)) > 0:
            turn.parts[place] = shorter
            turn.size -= saved
            self.size -= saved
        return saved > 0


def _turns_of(messages: Sequence[ModelMessage]) -> list[_Turn]:
    turns: list[_Turn] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            turns.append(_Turn(message))
            continue
        for part in message.parts:
            if isinstance(part, UserPromptPart) or not turns:
                turns.append(_Turn(None))
            turns[-1].parts.append(part)
    return turns
