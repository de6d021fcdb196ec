"""Fills tables by copying a row that the real code made, so that a new column needs no change here."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from uuid import UUID

from psycopg import sql

from benchmarks.lab import Database

DAY_MS = 86_400_000


def copy_row(database: Database, table: str, where: str, series: str, changes: Mapping[str, str]) -> None:
    """Insert a copy of the row that `where` picks for each row of `series`. All the arguments are SQL."""
    found = database.execute(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 "
        "AND NOT attisdropped AND attidentity = '' AND attgenerated = ''",
        [table],
    )
    values = {column: f'original."{column}"' for (column,) in found} | dict(changes)
    columns = ", ".join(f'"{column}"' for column in values)
    with database.transaction():
        # Checking the foreign keys would take longer than the inserts.
        database.execute("SET LOCAL session_replication_role = replica")
        inserted = database.execute(
            f"INSERT INTO {table} ({columns}) SELECT {', '.join(values.values())} "
            f"FROM (SELECT * FROM {table} WHERE {where} LIMIT 1) original, {series}"
        )
    if not inserted.rowcount:
        raise RuntimeError(f"{table} has no row where {where} to copy.")


def literal(value: object) -> str:
    return sql.Literal(value).as_string()


def numbered(numbers: range) -> str:
    return f"generate_series({numbers.start}, {numbers.stop - 1}, {numbers.step}) n"


def tidy(database: Database) -> None:
    """Leave PostgreSQL as a quiet hour would: vacuumed, analysed and checkpointed."""
    database.execute("VACUUM (ANALYZE)")
    database.execute("CHECKPOINT")


@dataclass(frozen=True)
class Seeder:
    """Schedule number n is named job-n, and its id follows from n. Ids sort by age, as real ones do."""

    database: Database
    partitions: int
    now_ms: int = field(default_factory=lambda: int(time.time() * 1000))

    def id_of(self, number: int) -> UUID:
        return UUID(f"{self.now_ms:012x}70008{number:015x}")

    def id_in_sql(self, number: str) -> str:
        return _id(str(self.now_ms), number)

    def add_schedules(self, original: str, numbers: range, entries: str = "false", **job: str) -> None:
        """`job` changes the job's columns, and `entries` picks the entries. Both are SQL that may use n."""
        id, series = _id(str(self.now_ms)), numbered(numbers)
        changes = {"id": id, "name": "'job-' || n", **job}
        copy_row(self.database, "tasks_app_job", f"id = {literal(original)}", series, changes)
        changes = {
            "job_id": id,
            "owner_id": job.get("owner_id", "original.owner_id"),
            "partition": f"abs(hashint4(n) % {self.partitions})",
            "entry_cron": f"CASE WHEN {entries} THEN original.cron END",
        }
        copy_row(self.database, "schedules_schedule", f"job_id = {literal(original)}", series, changes)

    def add_history(self, numbers: range, days: int) -> None:
        """Give each schedule a run on each of the last days, copied from one that has succeeded."""
        series = (
            f"(SELECT * FROM generate_series({days}, 1, -1) ago, {numbered(numbers)} ORDER BY ago DESC, n) s"
        )
        id = _id(f"{self.now_ms} - ago::bigint * {DAY_MS}")
        ids = {"id": id, "job_id": _id(str(self.now_ms))}
        task = ids | {"trace_id": id} | _backdated("slot", "created_at", "updated_at")
        copy_row(self.database, "tasks_app_task", "status = 'completed'", series, task)
        run = ids | {"task_id": id} | _backdated("due_at", "started_at", "finished_at")
        copy_row(self.database, "tasks_app_run", "status = 'succeeded'", series, run)


def _id(milliseconds: str, number: str = "n") -> str:
    return f"(lpad(to_hex({milliseconds}), 12, '0') || '70008' || lpad(to_hex({number}), 15, '0'))::uuid"


def _backdated(*columns: str) -> dict[str, str]:
    return {column: f"original.{column} - ago * interval '1 day'" for column in columns}
