import io
import sys

import pytest
from cryptography.fernet import Fernet

from tests.cli.conftest import horus  # noqa: F401


@pytest.fixture(autouse=True)
def own_data_folder(settings, tmp_path):
    """So that no test finds another's generated key."""
    settings.HORUS_DATA_DIR = tmp_path


@pytest.fixture
def key(settings):
    """HORUS_ENCRYPTION_KEYS is set to it."""
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    return settings.HORUS_ENCRYPTION_KEYS[0]


@pytest.fixture
def stdin(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
