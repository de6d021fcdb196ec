"""Horus uses these private names of its libraries.

When one goes, adapt the code that uses it before raising the library's bound in pyproject.toml.
"""

import inspect

import pytest
from django.http import HttpRequest
from drf_spectacular.openapi import AutoSchema
from rest_framework.request import Request

from horus.core.api.schema import Schema


def test_rest_framework_keeps_the_request_that_it_wraps():
    original = HttpRequest()
    assert vars(Request(original)).get("_request") is original


@pytest.mark.parametrize("name", ["_get_response_bodies", "_map_basic_serializer"])
def test_drf_spectacular_has_the_methods_that_the_schema_overrides(name):
    theirs, ours = (
        list(inspect.signature(getattr(owner, name)).parameters) for owner in (AutoSchema, Schema)
    )
    assert theirs == ours
