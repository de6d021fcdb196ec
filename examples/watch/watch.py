import os
from pathlib import Path
from urllib.request import urlopen

from django.conf import settings

import horus


@horus.task("page-changed")
def page_changed(ctx: horus.Context, payload: None) -> str | None:
    """The page's text until a change has been reported. None ends the task with no model call."""
    with urlopen(os.environ["WATCH_URL"], timeout=30) as reply:
        page: bytes = reply.read(50_000)
    seen = Path(settings.HORUS_DATA_DIR, "watched-page")
    if not seen.exists() or seen.read_bytes() != page:
        seen.write_bytes(page)
    # After a failure or a trial, the change is still news.
    is_news = ctx.last_success_at is None or ctx.last_success_at.timestamp() < seen.stat().st_mtime
    return page.decode(errors="replace") if is_news else None
