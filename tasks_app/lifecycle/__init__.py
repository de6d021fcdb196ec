"""Every change to the state of a task or a run is made in this package.

    queued ──start──▶ running ──finish──▶ succeeded, failed, interrupted, cancelled
      ▲                  │                           │
      ├───── answer ── paused                        │
      └───── a retry is a new run of the same task ◀─┘

The database is the authority. Each change locks the rows of the jobs that it concerns, in id order and
before any other row, then reads the state again and writes only if the change still applies. A repeated
message, a repeated commit, or a worker that has lost its lease therefore writes nothing. The exception is
`staging`, which moves queued runs towards the broker: it never waits for a lock, so it needs no order.

Whatever takes a batch uses a number of statements that does not depend on the batch's size.
"""

from tasks_app.lifecycle.clock_recovery import pull_back_runs, take_back_skips
from tasks_app.lifecycle.ending import Ended, delete_runs, finish, jobs_of_paused_runs, runs_ended
from tasks_app.lifecycle.locks import lock_free_jobs, lock_jobs
from tasks_app.lifecycle.queueing import NewTask, answer, enqueue, hold, release, retarget, retry, run_now
from tasks_app.lifecycle.skips import Skip, record_skips, slots_skipped
from tasks_app.lifecycle.starting import extend_deadlines, note_wait, start, start_new
from tasks_app.lifecycle.stopping import cancel, delete_jobs, delete_task, end_all, runs_discarded

__all__ = [
    "Ended",
    "NewTask",
    "Skip",
    "answer",
    "cancel",
    "delete_jobs",
    "delete_runs",
    "delete_task",
    "end_all",
    "enqueue",
    "extend_deadlines",
    "finish",
    "hold",
    "jobs_of_paused_runs",
    "lock_free_jobs",
    "lock_jobs",
    "note_wait",
    "pull_back_runs",
    "record_skips",
    "release",
    "retarget",
    "retry",
    "run_now",
    "runs_discarded",
    "runs_ended",
    "slots_skipped",
    "start",
    "start_new",
    "take_back_skips",
]
