"""The log lines for the runs that a worker has executed."""

import logging
from collections.abc import Sequence

from horus.core.text import cut, one_line
from tasks_app.lifecycle.work import Ending, Work
from tasks_app.models import RunStatus

logger = logging.getLogger(__name__)

# When more runs than this succeed together, they share one line, and each has its own only at DEBUG.
CROWD = 50


def report(batch: Sequence[tuple[Work, Ending]]) -> None:
    successes = sum(ending.result.status == RunStatus.SUCCEEDED for _, ending in batch)
    if successes > CROWD:
        logger.info("%d runs succeeded.", successes)
    levels = {
        RunStatus.SUCCEEDED: logging.DEBUG if successes > CROWD else logging.INFO,
        RunStatus.PAUSED: logging.INFO,
        RunStatus.QUEUED: logging.DEBUG,
    }
    for work, ending in batch:
        result = ending.result
        level = logging.INFO if result.handed_back else levels.get(result.status, logging.WARNING)
        if logger.isEnabledFor(level):
            logger.log(
                level,
                "%s: %s in %d ms (%s run %s)%s",
                one_line(work.job.name),
                "handed back" if result.handed_back else result.status,
                ending.worked_ms,
                work.kind,
                work.run_id,
                f": {cut(one_line(result.error), 300)}" if result.error else "",
                extra={"run_id": work.run_id, "schedule_id": work.job.schedule_id},
            )
