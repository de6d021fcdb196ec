import hashlib
import os
from pathlib import Path
from urllib.request import urlopen

from django.conf import settings

import horus


@horus.task("page-changed")
def page_changed(ctx: horus.Context, payload: None) -> str | None:
    """The page's text if it has changed. None ends the task before any model is called."""
    with urlopen(os.environ["WATCH_URL"], timeout=30) as reply:
        page: bytes = reply.read(50_000)
    # One file for each version, naming the task that first saw it, so that this task's retries pass too.
    seen = Path(settings.HORUS_DATA_DIR, f"seen-{hashlib.sha256(page).hexdigest()}")
    if not seen.exists():
        seen.write_text(ctx.task_id)
    return page.decode(errors="replace") if seen.read_text() == ctx.task_id else None
