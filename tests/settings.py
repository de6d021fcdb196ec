"""Horus's own settings, in an environment that owes nothing to the developer's."""

import atexit
import os
import shutil
import tempfile

DATABASE_VENDOR = os.environ.get("HORUS_TEST_DATABASE", "sqlite")

for name in list(os.environ):
    ours = name.startswith(
        ("HORUS_", "SCHEDULE_", "OPENAI_", "ANTHROPIC_", "OTEL_", "SENTRY_")
    ) and not name.startswith("HORUS_TEST_")
    if ours or name in ("DATABASE_URL", "REDIS_URL", "DEBUG"):
        del os.environ[name]

_folder = tempfile.mkdtemp(prefix="horus-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ.update(
    HORUS_ENV_FILE=os.devnull,
    HORUS_DATA_DIR=_folder,
    HORUS_TZ="UTC",
    HORUS_TASK_MODULES="tests.support.handlers",
    HORUS_TASK_PATH=os.path.dirname(os.path.dirname(__file__)),  # noqa: PTH120
    SCHEDULE_ROLES="member",
    SCHEDULE_ADMIN_ROLES="manager",
    SECRET_KEY="only-for-tests-" + "0123456789" * 4,
)
if DATABASE_VENDOR == "postgresql":
    # The port is filled in once the throwaway server has started.
    os.environ["DATABASE_URL"] = "postgres://postgres@127.0.0.1:1/horus"

from horus.settings import *  # noqa: E402, F403
from horus.settings import ALLOWED_HOSTS, DATABASES  # noqa: E402

# Child processes read the environment above through the real settings.
os.environ["DJANGO_SETTINGS_MODULE"] = "horus.settings"
ALLOWED_HOSTS.append("testserver")
# Or each test client would begin by indexing every static file.
WHITENOISE_AUTOREFRESH = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if DATABASE_VENDOR == "postgresql":
    # Most tests are one long transaction.
    DATABASES["default"]["OPTIONS"]["options"] += " -c idle_in_transaction_session_timeout=0"
else:
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
