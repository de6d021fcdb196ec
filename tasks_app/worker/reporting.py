"""The log line for each run that a worker has executed."""

import logging

from horus.core.text import cut, one_line
from tasks_app.models import RunStatus
from tasks_app.work import Ending, Work

logger = logging.getLogger(__name__)


def report(work: Work, ending: Ending) -> None:
    result = ending.result
    if result.status == RunStatus.QUEUED:
        return
    well = result.status in (RunStatus.SUCCEEDED, RunStatus.PAUSED)
    logger.log(
        logging.INFO if well else logging.WARNING,
        "%s: %s in %d ms (%s run %s)%s",
        one_line(work.job.name),
        result.status,
        ending.worked_ms,
        work.kind,
        work.run_id,
        f": {cut(one_line(result.error), 300)}" if result.error else "",
        extra={"run_id": work.run_id, "schedule_id": work.job.schedule_id},
    )
