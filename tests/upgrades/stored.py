"""A release's database as SQL, and what the API said of it then."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

RELEASES = Path(__file__).parent / "releases"


def restore(release, deployment):
    path = deployment.folder / "data/horus.sqlite3"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as database:
        database.executescript((release / "database.sql").read_text())
    return path


def answers(deployment, key):
    command = [sys.executable, Path(__file__).parent / "reading.py", key]
    done = subprocess.run(command, env=deployment.env | {"SECRET_KEY": "new"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
