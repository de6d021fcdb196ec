"""What `horus serve` prints as it starts. The first start also makes the operator's credentials."""

import secrets
import shlex
import shutil
import sys
from pathlib import Path

import platformdirs
from django.conf import settings
from django.db import connection

from horus.accounts import keys
from horus.accounts.models import Account
from horus.core.links import link
from horus_server import demo


def welcome(admin: Account, with_demo: bool) -> str:
    lines = [
        "Horus is running. Ctrl-C stops it.",
        "",
        f"  Console   {link('/admin/')}",
        f"  API       {link('/api/docs')}",
        f"  Database  {_database()}",
        "",
    ]
    horus = _own_command()
    key = f"$({horus} key create)"
    if not admin.has_usable_password():
        password, key = secrets.token_urlsafe(15), keys.issue(admin)
        admin.set_password(password)
        admin.save(update_fields=["password"])
        lines += ["These are shown only once:", "", f"  User      {admin.name}"]
        lines += [f"  Password  {password}", f"  API key   {key}", ""]
    lines += [
        "Next, in another terminal:",
        "",
        f"  {horus} schedule create hello --cron 'every 1m' --task horus.summary",
        f"  {horus} schedule run hello --wait",
        f"  {horus} schedule list",
        f'  curl -H "Authorization: Bearer {key}" {link("/api/tasks")}',
        "",
    ]
    if with_demo and not settings.HORUS_DEMO_MODEL:
        lines += [demo.MODEL_HINT, ""]
    return "\n".join(lines) + "\n"


def _database() -> str:
    database = connection.settings_dict
    if settings.HORUS_EMBEDDED:
        return f"{database['NAME']} (SQLite)"
    return f"{database['NAME']} on {database['HOST'] or 'localhost'}:{database['PORT'] or 5432} (PostgreSQL)"


def _own_command() -> str:
    """What to type in a fresh terminal to reach this installation and its data."""
    script = Path(sys.executable).with_name("horus")
    on_path = shutil.which("horus")
    command = "horus" if on_path and Path(on_path).resolve() == script.resolve() else shlex.quote(str(script))
    if settings.HORUS_EMBEDDED and Path(platformdirs.user_data_dir("horus")) != settings.HORUS_DATA_DIR:
        return f"HORUS_DATA_DIR={shlex.quote(str(settings.HORUS_DATA_DIR))} {command}"
    return command
