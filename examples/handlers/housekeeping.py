"""Two handlers. From the checkout:

HORUS_TASK_PATH=examples/handlers HORUS_TASK_MODULES=housekeeping horus serve
"""

import shutil

import horus


@horus.task("check-disk")
def check_disk(ctx: horus.Context, payload: dict[str, str] | None) -> dict[str, int]:
    path = (payload or {}).get("path", "/")
    ctx.log(f"Checking {path}, attempt {ctx.attempt}.")
    usage = shutil.disk_usage(path)
    return {"free_percent": 100 * usage.free // usage.total}


@horus.task("count-failures", accounts=["shop"])
async def count_failures(ctx: horus.Context, payload: None) -> dict[str, int]:
    from tasks_app.models import Run

    return {"failed_runs": await Run.objects.filter(owner__name=ctx.owner, status="failed").acount()}
