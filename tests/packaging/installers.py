"""The ways in which users install Horus. Each makes the environment `env` in the folder that it is given."""

import os
import re
import shlex
import shutil
import subprocess
import sys

from tests.support.deployment import ROOT

UV = os.environ.get("UV", "uv")


def from_wheel(folder):
    _uv("build", "--out-dir", "dist", ROOT, cwd=folder)
    (wheel,) = folder.glob("dist/*.whl")
    _install(wheel, folder)


def from_git_url(folder):
    _install(f"git+file://{ROOT}", folder)


def from_dockerfile(folder):
    """Runs the Dockerfile's own uv commands, on the files that .dockerignore lets in."""
    source = folder / "src"
    source.mkdir()
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, source / name)
    for command in re.findall(r"^RUN uv (.+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE):
        _uv(*shlex.split(command), cwd=source, UV_PROJECT_ENVIRONMENT=str(folder / "env"))
    # The image keeps the environment alone.
    shutil.rmtree(source)


INSTALLERS = {"wheel": from_wheel, "git-url": from_git_url, "dockerfile": from_dockerfile}


def _install(requirement, folder):
    _uv("venv", "env", cwd=folder)
    # As pip does. Otherwise each process may compile all that it imports.
    _uv("pip", "install", "--compile-bytecode", "--python", "env", requirement, cwd=folder)


def _uv(*arguments, cwd, **variables):
    env = os.environ | {"UV_PYTHON": sys.executable} | variables
    subprocess.run([UV, "--quiet", *arguments], cwd=cwd, env=env, check=True)
