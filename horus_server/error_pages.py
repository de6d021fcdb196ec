"""Errors that never reach a view still answer in JSON under /api."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = "The request is malformed."
    return _json(request, 400, detail, errors={}) or defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _json(request, 404, "There is no such route.") or defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    return _json(request, 500, "Horus failed; its log has the cause.") or defaults.server_error(request)


def _json(request: HttpRequest, status: int, detail: str, **more: object) -> HttpResponse | None:
    return (
        JsonResponse({"detail": detail, **more}, status=status) if request.path.startswith("/api/") else None
    )
