"""Migrates the database, and prints all that the API tells of it. Usage: reading.py KEY"""

import json
import sys

from horus.cli import set_up_django

# They depend on the day.
PASSING = ("upcoming", "month_cost_usd")


def read(key):
    from django.core.management import call_command
    from django.test import Client

    call_command("migrate", verbosity=0)
    client, answers = Client(headers={"Authorization": f"Bearer {key}", "Host": "localhost"}), {}

    def get(path):
        reply = client.get(f"/api/{path}")
        assert reply.status_code == 200, (path, reply.content)
        answers[path] = json.loads(reply.content, object_hook=without_passing)
        return answers[path]

    for path in (
        "schedules?scope=tenant",
        "entries",
        "agents",
        "conversations",
        "usage?since=2020-01-01&by=model",
    ):
        get(path)
    for task in get("tasks")["tasks"]:
        for run in get(f"tasks/{task['task_id']}")["runs"]:
            if run["trace_id"]:
                get(f"traces/{run['trace_id']}")
            if run["thread_id"]:
                get(f"conversations/{run['thread_id']}")
    return answers


def without_passing(fields):
    return {name: value for name, value in fields.items() if name not in PASSING}


if __name__ == "__main__":
    set_up_django()
    print(json.dumps(read(sys.argv[1])))
