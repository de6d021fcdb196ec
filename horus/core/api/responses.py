"""Every error has `detail`, and a 400 adds `errors` by field."""

import logging
from typing import Any

from django.core.exceptions import RequestDataTooBig
from rest_framework.response import Response
from rest_framework.views import exception_handler

from horus.core.db.outages import is_outage
from horus.core.errors import Refusal, TooLarge, errors_by_field, explain
from horus.core.text import one_line

logger = logging.getLogger(__name__)


def error_response(error: Exception, context: dict[str, Any]) -> Response | None:
    if is_outage(error):
        logger.warning("The database is unavailable: %s", one_line(str(error)))
        return Response({"detail": "The database is unavailable."}, status=503, headers={"Retry-After": "5"})
    if isinstance(error, RequestDataTooBig):
        error = TooLarge()
    response = exception_handler(error, context)
    if response is not None and isinstance(error, Refusal):
        response.data = {"detail": explain(error)}
        if response.status_code == 400:
            response.data["errors"] = errors_by_field(error)
    return response
