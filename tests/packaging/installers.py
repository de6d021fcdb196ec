"""The ways in which users install Horus. Each makes the environment `env` in the folder that it is given."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.deployment import ROOT

UV = os.environ.get("UV", "uv")


def from_wheel(folder, python=sys.executable, project=ROOT):
    _uv("build", "--out-dir", "dist", project, cwd=folder)
    (wheel,) = folder.glob("dist/*.whl")
    _install(wheel, folder, python)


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


def sdk_from_wheel(folder, python=sys.executable):
    from_wheel(folder, python, ROOT / "sdk")


def sdk_from_git_url(folder, python=sys.executable):
    _install(f"git+file://{ROOT}#subdirectory=sdk", folder, python)


SDK_INSTALLERS = {"wheel": sdk_from_wheel, "git-url": sdk_from_git_url}


def oldest_python():
    """uv finds or downloads a Python by its version, but does not see those that pyenv keeps unused."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    return next(pyenv.glob("versions/3.10.*/bin/python"), "3.10")


def _install(requirement, folder, python=sys.executable):
    _uv("venv", "--python", python, "env", cwd=folder)
    # As pip does. Otherwise each process may compile all that it imports.
    _uv("pip", "install", "--compile-bytecode", "--python", "env", requirement, cwd=folder)


def _uv(*arguments, cwd, **variables):
    env = os.environ | {"UV_PYTHON": sys.executable} | variables
    subprocess.run([UV, "--quiet", *arguments], cwd=cwd, env=env, check=True)
