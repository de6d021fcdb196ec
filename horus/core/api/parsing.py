"""Reads a request's JSON body."""

import json
from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework.parsers import BaseParser

from horus.core.errors import TooLarge, ValidationError
from horus.core.text import MAX_DEPTH


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise TooLarge
        return read_json(body)


def read_json(body: bytes | str) -> Any:
    try:
        return json.loads(body)
    except RecursionError:
        raise ValidationError(f"JSON may be nested at most {MAX_DEPTH} deep.") from None
    except ValueError as error:
        raise ValidationError(f"The body is not valid JSON: {error}") from None
