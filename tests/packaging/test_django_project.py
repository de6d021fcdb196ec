"""examples/django-project in an environment of its own, driven by the commands of docs/django.md."""

import os
import re
import shutil
import subprocess

import django
import pytest

from tasks_app.targets.handler import interpreters
from tests.packaging.installers import UV, oldest_python, sdk_from_wheel
from tests.support.deployment import BIN, ROOT
from tests.support.servers.model_server import Call, Say

pytestmark = pytest.mark.timeout(900)

PAGE = (ROOT / "docs/django.md").read_text()
EXAMPLE = ROOT / "examples/django-project"
BOOK = """
import django
from schedules.models import Lesson
yoga = Lesson.objects.create(name='yoga', places=10)
yoga.bookings.create(made_at='2020-01-01T00:00Z')
yoga.bookings.create(paid=True)
print(django.__version__)
"""


def block(words):
    (found,) = [each for each in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL) if words in each]
    return found


def test_the_pages_code_is_the_examples():
    _, handler, test = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert handler in (EXAMPLE / "schedules/jobs.py").read_text()
    assert test in (EXAMPLE / "schedules/tests.py").read_text()


def test_the_alias_hides_each_name_that_horus_and_a_project_share():
    assert set(re.findall(r"-u (\w+)", block("alias horus"))) >= set(interpreters._SHARED_NAMES)


def test_its_handler_and_its_tool_use_its_own_django_and_database(embedded, model_server, tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "gym", ignore=shutil.ignore_patterns(".venv", "*.sqlite3"))
    sdk_from_wheel(tmp_path, oldest_python())
    (project / ".venv").symlink_to(tmp_path / "env")

    def shell(script):
        env = embedded.env | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "BOOK": BOOK}
        done = subprocess.run(["sh", "-ec", script], env=env, cwd=project, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    shell(f"{UV} pip install --python .venv -r requirements.txt; .venv/bin/python manage.py migrate")
    assert "Ran 1 test" in shell(block("manage.py test"))
    assert shell('.venv/bin/python manage.py shell -c "$BOOK"')[:3] == "4.2" != django.__version__[:3]
    embedded.env.update(
        re.findall(r"^(HORUS_TASK_\w+)=(.*)", shell(block("HORUS_TASK_PYTHON") + "env"), re.M)
    )

    assert "Synced the declared schedules: 1 created" in embedded.serve().output
    assert re.search(r'"released": 1\b.*as they are declared', shell(block("horus doctor")), re.DOTALL)

    model_server.script("tiny", Call("free_places", {"lesson": "yoga"}), Say("There is room."))
    shell(
        f"horus agent create desk --model tiny --base-url {model_server.openai_url} --tool free_places\n"
        "horus schedule create ask --cron @daily --agent desk --prompt 'Is there room?'\n"
        "horus schedule run ask --wait"
    )
    assert "Its name, such as yoga." in str(model_server.requests[0].body["tools"])
    assert model_server.requests[-1].tool_results == ["9"]

    jobs = project / "schedules/jobs.py"
    jobs.write_text(jobs.read_text().replace('"release-unpaid"', '"release-bookings"'))
    assert "1 created, 0 changed, 1 deleted" in shell(block("horus sync"))
    assert "Traceback" not in embedded.logs
