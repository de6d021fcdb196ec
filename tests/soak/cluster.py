"""Three beats and three workers, each with its own path to the servers, and the faults that strike them."""

import os
import random
import re
import signal
import time
import uuid
from collections import Counter

import redis

from tests.soak.evidence import Freeze, Loss
from tests.soak.witness import KEY_VARIABLE
from tests.support.ledger import rows
from tests.support.servers.proxy import Proxy

LEASE_SECONDS = 30
PAST_THE_LEASE = LEASE_SECONDS + 8
_READY = re.compile("(Beat|Worker) ready")


class Member:
    """A place for one process, which is filled again whenever the process ends."""

    def __init__(self, role, horus, database, broker):
        self.role, self.database, self.broker = role, database, broker
        self._horus = horus
        # While a fault lasts: when it ends, and what lifts it.
        self.relief = None
        self.start()

    def start(self):
        self.was_asked_to_end = False
        # It is also the process's key, by which the model knows who is calling.
        self.name = f"{self.role}-{uuid.uuid4().hex[:8]}"
        self.process = self._horus.spawn(
            "horus",
            self.role,
            DATABASE_URL=self.database.through(self._horus.env["DATABASE_URL"]),
            REDIS_URL=self.broker.through(self._horus.env["REDIS_URL"]),
            **{KEY_VARIABLE: self.name},
        )
        # The proxies stand for a network, which would not slow down whenever Horus is busy.
        os.setpriority(os.PRIO_PROCESS, self.process.pid, 10)

    @property
    def is_ready(self):
        return not self.was_asked_to_end and bool(_READY.search(self.process.output))

    def end(self, number):
        self.was_asked_to_end = True
        self.process.signal(number)


class Cluster:
    def __init__(self, horus, postgres, redis_server, cleanup, seed):
        self.struck = Counter()
        self.freezes = []
        self.losses = []
        self.mishaps = []
        self.refused_starts = 0
        self._horus, self._postgres, self._redis = horus, postgres, redis_server
        self._random = random.Random(seed)
        self.members = [
            Member(
                role,
                horus,
                *(cleanup.enter_context(Proxy(server.port)) for server in (postgres, redis_server)),
            )
            for role in ("beat", "worker") * 3
        ]

    def faults(self):
        """Dealt like cards, so that even a short run meets every one."""
        on_servers = (self.restart_redis, self.empty_redis, self.restart_postgresql, self.crash_postgresql)
        on_members = (self.kill, self.terminate, self.freeze, self.stall_redis, self.stall_postgresql)
        deck = [(fault, None) for fault in on_servers]
        deck += [(fault, role) for fault in on_members for role in ("beat", "worker")]
        deck += [(self.freeze_past_lease, "worker"), (self.cut_off_past_lease, "worker")]
        while True:
            yield from self._random.sample(deck, len(deck))

    def strike(self, fault, role):
        """Returns what was done, or None if no process of the role is fit to be struck."""
        fit = [m for m in self.members if m.role == role and m.relief is None and m.is_ready]
        # One number is drawn whatever the state, so that a seed always deals the same faults.
        choice = self._random.random()
        if role and not fit:
            return None
        fault(*([fit[int(choice * len(fit))]] if role else []))
        name = fault.__name__.replace("_", " ") + (f" ({role})" if role else "")
        self.struck[name] += 1
        return name

    def tend(self, seconds):
        """For this long, lift the faults whose time is up and replace the processes that have ended."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for member in self.members:
                if member.relief and time.monotonic() > member.relief[0]:
                    member.relief[1]()
                    member.relief = None
                if not member.process.is_alive:
                    self._note_end(member)
                    member.start()
            time.sleep(0.1)

    def _note_end(self, member):
        code, output = member.process.wait(), member.process.output
        if code == 1 and re.fullmatch(r"horus: .*cannot be used.*\n", output):
            # It was starting while a server was away, and said so. A supervisor tries again.
            self.refused_starts += 1
        elif not member.was_asked_to_end or code not in (0, -signal.SIGKILL):
            self.mishaps.append(f"A {member.role} ended with {code}: {output[-300:]}")

    def leases(self, member):
        found = rows(self._horus, "SELECT id::text FROM tasks_app_process WHERE pid = %s", member.process.pid)
        return {lease for (lease,) in found}

    def _note_loss(self, member, seconds=0):
        self.losses.append(Loss(member.name, time.time(), time.time() + seconds))

    def restart_redis(self):
        self._redis.restart()

    def empty_redis(self):
        with redis.Redis.from_url(self._redis.url()) as client:
            client.flushall()

    def restart_postgresql(self):
        self._postgres.restart()

    def crash_postgresql(self):
        self._postgres.stop_signal = signal.SIGQUIT
        self._postgres.restart()
        del self._postgres.stop_signal

    def kill(self, member):
        member.end(signal.SIGKILL)
        self._note_loss(member)

    def terminate(self, member):
        member.end(signal.SIGTERM)

    def freeze(self, member, seconds=8):
        member.process.signal(signal.SIGSTOP)
        self._note_loss(member, seconds)
        began, leases = time.time(), self.leases(member)

        def thaw():
            member.process.signal(signal.SIGCONT)
            self.freezes.append(Freeze(leases, began, time.time(), member.name))

        member.relief = (time.monotonic() + seconds, thaw)

    def freeze_past_lease(self, member):
        self.freeze(member, PAST_THE_LEASE)

    def stall_redis(self, member):
        member.broker.stall()

    def stall_postgresql(self, member):
        member.database.stall()
        # It finds out connection by connection.
        self._note_loss(member, LEASE_SECONDS)

    def cut_off_past_lease(self, member):
        member.database.cut()
        self._note_loss(member, PAST_THE_LEASE)
        member.relief = (time.monotonic() + PAST_THE_LEASE, member.database.mend)
