"""A model that takes the given seconds over each answer."""

import signal
import sys

from tests.support.servers.model_server import ModelServer, Say

if __name__ == "__main__":
    with ModelServer() as server:
        server.script("slow", Say(delay=float(sys.argv[1])))
        print(f"Ready at {server.openai_url} ", flush=True)
        signal.pause()
