"""A model that allows so many calls in so many seconds. It prints what it did with each call."""

import signal
import sys

from tests.support.servers.model_server import ModelServer, RateLimit, Request, Say
from tests.support.servers.rate_limits import SlidingWindow

MODEL_SECONDS = 0.5

if __name__ == "__main__":
    # Of the kinds of limit, this one forgives a late call least.
    limit = SlidingWindow(int(sys.argv[1]), float(sys.argv[2]))

    def reply(request: Request) -> RateLimit | Say:
        wait = limit.retry_after(request.time)
        print("refused" if wait else "accepted", flush=True)
        return RateLimit(wait) if wait else Say(delay=MODEL_SECONDS)

    with ModelServer() as server:
        server.script("slow", reply)
        print(f"Ready at {server.openai_url} ", flush=True)
        signal.pause()
