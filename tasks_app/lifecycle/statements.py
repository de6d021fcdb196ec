"""Named SQL for dispatch. Each statement reads only a partial index of the runs in one stage."""

from horus.core.db.sql import Dialects
from tasks_app.models import Kind

_FIRST_READY_OWNER = "SELECT MIN(owner_id) FROM tasks_app_run WHERE stage = 'ready' AND kind = {kind}"

BACKLOG = f"""
    SELECT (SELECT MIN(due_at) FROM tasks_app_run WHERE stage = 'waiting'),
           (SELECT MIN(sent_at) FROM tasks_app_run WHERE stage = 'sent'),
           (SELECT 1 FROM tasks_app_run WHERE stage = 'capped' ORDER BY id LIMIT 1),
           (SELECT MIN(parked_until) FROM tasks_app_run WHERE stage = 'parked'),
           {", ".join(f"({_FIRST_READY_OWNER.format(kind=repr(kind))})" for kind in Kind.values)}
"""

# Hops from one owner to the next through the index, so an owner with 100,000 ready runs costs one probe.
OWNERS_WITH_READY_RUNS = f"""
    WITH RECURSIVE owners(id) AS (
        SELECT ({_FIRST_READY_OWNER.format(kind="%(kind)s")} AND owner_id > %(after)s)
        UNION ALL
        SELECT ({_FIRST_READY_OWNER.format(kind="%(kind)s")} AND owner_id > owners.id)
        FROM owners WHERE owners.id IS NOT NULL
    )
    SELECT id FROM owners WHERE id IS NOT NULL LIMIT %(most)s
"""

TAKE_READY = Dialects(
    postgresql="""
        UPDATE tasks_app_run SET stage = 'sent', sent_at = %(now)s
        WHERE id = ANY(ARRAY(
            SELECT oldest.id
            FROM json_array_elements_text(%(owners)s) AS owners(id), LATERAL (
                SELECT id FROM tasks_app_run
                WHERE stage = 'ready' AND kind = %(kind)s AND owner_id = owners.id::bigint
                ORDER BY id LIMIT %(share)s
                FOR NO KEY UPDATE SKIP LOCKED
            ) AS oldest
        ))
        RETURNING id, owner_id
    """,
    sqlite="""
        UPDATE tasks_app_run SET stage = 'sent', sent_at = %(now)s
        WHERE rowid IN (
            SELECT oldest.rowid
            FROM json_each(%(owners)s) AS owners
            JOIN tasks_app_run AS oldest ON oldest.rowid IN (
                SELECT rowid FROM tasks_app_run
                WHERE stage = 'ready' AND kind = %(kind)s AND owner_id = owners.value
                ORDER BY id LIMIT %(share)s
            )
        )
        RETURNING id, owner_id
    """,
)
