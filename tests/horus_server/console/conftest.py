import pytest
from django.test import Client


@pytest.fixture
def console(operator):
    client = Client()
    client.force_login(operator)
    return client
