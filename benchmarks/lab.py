"""What all workloads share: the options, PostgreSQL, Redis and the receiver."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg
import redis
from psycopg import sql

from benchmarks.meter import Meter, Roles, profiled
from benchmarks.processes import kill
from benchmarks.receiver import Receiver
from tests.support.deployment import Deployment
from tests.support.servers.services import Postgres, Redis

Database = psycopg.Connection[tuple[Any, ...]]


@dataclass(frozen=True)
class Options:
    repeats: int
    scale: float
    cap_seconds: float
    profile: Path | None


# Compared by identity, so that what is made once for a lab can be cached on it.
@dataclass(eq=False)
class Lab:
    options: Options
    folder: Path
    postgres: Postgres
    redis: Redis
    receiver: Receiver
    # The measurement under way, which names its profiles.
    label: str = field(default="", init=False)

    def scaled(self, size: int) -> int:
        return max(round(size * self.options.scale), 1)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def meter(self, roles: Roles) -> Meter:
        shared = {"postgres": self.postgres.pid, "redis": self.redis.pid, "receiver": self.receiver.pid}
        return Meter({**roles, **{role: [pid] for role, pid in shared.items()}})

    def profiling(self, roles: Roles) -> AbstractContextManager[None]:
        return profiled(roles, self.options.profile, self.label) if self.options.profile else nullcontext()

    def empty_redis(self, db: int = 0) -> None:
        """Systems that take turns each have a database of their own."""
        with redis.Redis.from_url(self.redis.url(db)) as client:
            client.flushdb()

    @contextmanager
    def database(self, template: str | None = None) -> Iterator[tuple[str, Database]]:
        """Its URL and a connection. It is dropped afterwards, so that its vacuuming disturbs nothing."""
        url = self.postgres.create_database(template=template)
        with psycopg.connect(url, autocommit=True) as connection:
            name = sql.Identifier(connection.info.dbname)
            try:
                yield url, connection
            finally:
                connection.close()
                with psycopg.connect(self.postgres.url(), autocommit=True) as server:
                    server.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(name))


@contextmanager
def running(deployment: Deployment) -> Iterator[None]:
    """End the deployment's processes afterwards. A failure carries the end of their logs."""
    try:
        yield
    except Exception as error:
        for process in deployment.processes:
            error.add_note(f"--- {' '.join(process.command[1:])}\n{process.output[-1500:]}")
        raise
    finally:
        kill(*deployment.processes)


@contextmanager
def open_lab(options: Options) -> Iterator[Lab]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="horus-bench-")))
        postgres, broker = stack.enter_context(Postgres(durable=True)), stack.enter_context(Redis())
        receiver = Receiver(stack.enter_context(Deployment(folder)))
        yield Lab(options, folder, postgres, broker, receiver)
