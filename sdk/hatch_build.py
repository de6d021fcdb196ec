"""Builds horus-sdk from the part of the `horus` package that needs no server."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PATHS = (
    "horus/__init__.py",
    "horus/accounts/__init__.py",
    "horus/accounts/identity.py",
    "horus/client",
    "horus/py.typed",
    "horus/sdk",
    "horus/testing.py",
)


class SharedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        # A source archive carries the files with it. In the repository they are one folder up.
        source = here if (here / "PKG-INFO").exists() else here.parent
        build_data["force_include"].update({str(source / path): path for path in PATHS})
