"""A model that takes the given seconds over each answer, and then between the chunks of a stream."""

import signal
import sys

from tests.support.servers.model_server import ModelServer, Say

if __name__ == "__main__":
    with ModelServer() as server:
        delay, pause, *_ = map(float, [*sys.argv[1:], "0"])
        server.script("slow", Say(delay=delay, pause=pause))
        print(f"Ready at {server.openai_url} ", flush=True)
        signal.pause()
