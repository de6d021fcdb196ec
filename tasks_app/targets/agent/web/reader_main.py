"""The child process that parses pages and feeds for a worker. It needs no Django."""

import contextlib
import os
import pickle
import resource
import signal
import sys
import warnings

from tasks_app.targets.agent.web import changes, excerpts
from tasks_app.targets.agent.web.messages import Comparison, Difference, Excerpt, Unreadable


def serve(orphan_seconds: int, megabytes: int) -> None:
    os.nice(5)
    # Their texts may quote a page.
    warnings.simplefilter("ignore")
    # Enough for the 2,048 levels that lxml parses.
    sys.setrecursionlimit(10_000)
    # macOS refuses this limit.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 2**20,) * 2)
    with contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):
        while True:
            request = pickle.load(sys.stdin.buffer)
            # The worker kills it sooner, unless the worker has died.
            signal.alarm(orphan_seconds)
            answer = pickle.dumps(_answer(request, megabytes))
            signal.alarm(0)
            sys.stdout.buffer.write(len(answer).to_bytes(4) + answer)
            sys.stdout.buffer.flush()


def _answer(request: Excerpt | Comparison, megabytes: int) -> str | Difference | Unreadable:
    try:
        return excerpts.excerpt(request) if isinstance(request, Excerpt) else changes.compare(request)
    except Unreadable as error:
        return error
    except MemoryError:
        # Answered below, once the traceback has let go of what was built.
        pass
    except Exception as error:
        return Unreadable(f"It could not be parsed ({type(error).__name__}).")
    return Unreadable(f"It took over {megabytes} MB of memory to read.")


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
