import pytest
from cryptography.fernet import Fernet
from django.test import Client


@pytest.fixture(autouse=True)
def encryption_key(settings):
    """Only embedded Horus makes its own, and secrets need one."""
    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)


@pytest.fixture
def console(operator):
    client = Client()
    client.force_login(operator)
    return client
