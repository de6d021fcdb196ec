"""A user's project, with an interpreter that has the SDK's files and nothing else."""

import shutil
import textwrap
import venv

from tests.support.deployment import ROOT


class Project:
    def __init__(self, folder):
        self.folder = folder / "project"
        self.folder.mkdir()
        venv.create(folder / "env", symlinks=True)
        self.python = folder / "env/bin/python"
        self.sdk = next(folder.glob("env/lib/*/site-packages")) / "horus"
        shutil.copytree(ROOT / "horus/sdk", self.sdk / "sdk")
        (self.sdk / "accounts").mkdir()
        for file in ("__init__.py", "accounts/__init__.py", "accounts/identity.py"):
            shutil.copy(ROOT / "horus" / file, self.sdk / file)

    def write(self, name, source):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(source).lstrip())

    @property
    def variables(self):
        paths = {"HORUS_TASK_PYTHON": str(self.python), "HORUS_TASK_PATH": str(self.folder)}
        return paths | {"HORUS_TASK_MODULES": "jobs"}
