"""A person who keeps agents with tools at work, and replies to what they ask, all through the API."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.soak import plans
from tests.soak.evidence import History, Message, Reply

TOOL_AGENT = "shopkeeper"
TASKS_AT_ONCE = 16
APPROVAL_RATE = 0.7


class AgentUser:
    """Works in a thread of its own, from the start of a `with` block until `finish`."""

    def __init__(self, workload, seed):
        self.starts_tasks = True
        self._call, self._mishaps = workload.call, workload.mishaps
        self._seed, self._random = seed, random.Random(seed)
        # By the id of their run.
        self._histories = {}
        # The runs that have not ended, each with the id of the last question that got a reply.
        self._open = {}
        self._over = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self):
        self._working = self._thread.submit(self._work)
        return self

    def __exit__(self, *error):
        self._over.set()
        self._thread.shutdown()

    def finish(self):
        """Returns the histories, with their transcripts."""
        self._over.set()
        self._working.result()
        for run_id, history in self._histories.items():
            if thread := self._call("GET", f"/runs/{run_id}")["thread_id"]:
                shown = self._call("GET", f"/conversations/{thread}")["messages"]
                history.transcript = [Message(*map(message.get, Message._fields)) for message in shown]
        return list(self._histories.values())

    def _work(self):
        while not self._over.wait(1):
            while self.starts_tasks and len(self._open) < TASKS_AT_ONCE:
                self._start()
            for run_id in list(self._open):
                run = self._call("GET", f"/runs/{run_id}")
                if run["finished_at"]:
                    del self._open[run_id]
                elif run["question_id"] not in (None, self._open[run_id]):
                    self._reply(run)

    def _start(self):
        name = f"a{self._seed}_{len(self._histories)}"
        # One attempt, because a retry starts from the prompt and may rightly repeat an effect.
        fields = {"title": name, "agent": TOOL_AGENT, "prompt": f"You work for {name}.", "max_attempts": 1}
        (run,) = self._call("POST", "/tasks", fields, headers={"Idempotency-Key": name})["runs"]
        self._histories[run["id"]] = History(name, fields, plan=plans.plan_for(name))
        self._open[run["id"]] = None

    def _reply(self, run):
        path, history = f"/runs/{run['id']}/answer", self._histories[run["id"]]
        if run["awaiting"] == "answer":
            body = {"answer": f"To house {self._random.randrange(10**6)}."}
        else:
            body = {"approve": self._random.random() < APPROVAL_RATE}
            # A second click on a page that still shows the last question must approve nothing.
            stale = {"approve": True, "question_id": self._open[run["id"]]}
            if stale["question_id"] and "id" in self._call("POST", path, stale, also=409):
                self._mishaps.append(f"{history.name} took a reply to an earlier question.")
        history.replies.append(Reply(run["question"], body, time.time()))
        # 409 if the first try was committed, and its answer lost.
        self._call("POST", path, body | {"question_id": run["question_id"]}, also=409)
        self._open[run["id"]] = run["question_id"]
