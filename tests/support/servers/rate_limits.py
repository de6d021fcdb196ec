"""The three ways in which providers limit calls. Each takes the time, and says how long a call must wait."""

import math
from dataclasses import dataclass, field

from tests.support.servers.model_server import RateLimit, Say


@dataclass
class Limit:
    calls: int
    seconds: float
    accepted: list[float] = field(default_factory=list)
    refused: list[float] = field(default_factory=list)

    def retry_after(self, now):
        """0 for a call that is accepted. Otherwise whole seconds, as in the header."""
        wait = self._take(now)
        (self.refused if wait else self.accepted).append(now)
        return math.ceil(wait)

    def reply(self, answer=None):
        """For a model's script."""
        return lambda request: (
            RateLimit(wait) if (wait := self.retry_after(request.time)) else answer or Say()
        )


class FixedWindow(Limit):
    """The windows begin with the first call."""

    def _take(self, now):
        into = (now - self.accepted[0]) % self.seconds if self.accepted else 0
        is_full = len(self.accepted) >= self.calls and self.accepted[-self.calls] >= now - into - 1e-6
        return self.seconds - into if is_full else 0


class SlidingWindow(Limit):
    def _take(self, now):
        return (
            max(self.accepted[-self.calls] + self.seconds - now, 0) if len(self.accepted) >= self.calls else 0
        )


class TokenBucket(Limit):
    _full_at = 0

    def _take(self, now):
        full_at = max(self._full_at, now) + self.seconds / self.calls
        if (wait := full_at - now - self.seconds) > 1e-6:
            return wait
        self._full_at = full_at
        return 0
