"""Long work goes in chunks, which keeps statements small, transactions busy and the user informed."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")

# PostgreSQL ends a transaction that is idle for five seconds. A chunk takes a small part of one.
CHUNK = 200


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))


class Bar(progress.Progress):
    """Drawn on stderr, if that is a terminal, and wiped at the end."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        super().__init__(console=console, transient=True, disable=not console.is_interactive)
        self._stage = self.add_task("Reading", total=None)

    def chunks(self, items: Sequence[T], stage: str) -> Iterator[Sequence[T]]:
        if items:
            self.reset(self._stage, description=stage, total=len(items))
        for chunk in chunks(items):
            yield chunk
            self.advance(self._stage, len(chunk))
