"""A built-in handler that reports on Horus's own recent runs."""

from collections import Counter
from typing import Any

from horus.sdk.context import Context
from horus.sdk.declarations import task
from tasks_app.models import Run, RunStatus


@task("horus.summary")
def summarise_recent_runs(ctx: Context, payload: Any) -> dict[str, Any]:
    """Count the latest hundred runs by status, and name the schedules and tasks that failed."""
    recent = list(Run.objects.exclude(pk=ctx.run_id).order_by("-pk").values_list("status", "job__name")[:100])
    ctx.log(f"Read {len(recent)} runs.")
    return {
        "runs": len(recent),
        "by_status": Counter(status for status, _ in recent),
        "failing": sorted({name for status, name in recent if status == RunStatus.FAILED}),
    }
