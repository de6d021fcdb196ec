import json
import os
import subprocess

import pytest

pytestmark = pytest.mark.slow


def test_a_running_server_does_what_a_second_terminal_orders(embedded):
    create = ("schedule", "create", "brief", "--cron", "@yearly", "--task", "echo", "--payload", '"héllo"')
    assert "nothing will fire yet" in embedded.horus(*create).stderr
    embedded.serve()

    assert embedded.horus("schedule", "run", "brief", "--wait").stdout == "héllo\n"
    (run,) = json.loads(embedded.horus("schedule", "runs", "brief", "--json").stdout)["runs"]
    trace = embedded.horus("trace", "show", run["id"], PYTHONIOENCODING="ascii").stdout
    assert "echoing" in trace and "h\\xe9llo" in trace


def test_a_closed_pipe_is_one_line(embedded):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        done = subprocess.run(
            [embedded.bin / "horus", "schedule", "preview", "@daily"],
            env=embedded.env | {"PYTHONUNBUFFERED": ""},
            stdout=closed,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert (done.returncode, done.stderr) == (
        1,
        "horus: Not everything could be written: Broken pipe.\n",
    )
    assert not (embedded.folder / "data").exists()


def test_migrate_makes_a_new_data_folder(embedded):
    assert "Applying schedules.0001_initial" in embedded.horus("migrate").stdout
