"""ETag and If-Match, with which a caller changes something only if nobody else has edited it."""

from django.utils.http import parse_etags
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework.request import Request

from horus.core.api.schema import ErrorSerializer

ETAG = OpenApiParameter(
    "ETag",
    location=OpenApiParameter.HEADER,
    response=[200, 201],
    description="It changes with each edit.",
)
IF_MATCH = OpenApiParameter(
    "If-Match",
    location=OpenApiParameter.HEADER,
    description="Go ahead only if this is still its ETag. It may be a list, or `*` for any.",
)
MISMATCH = OpenApiResponse(ErrorSerializer, "`If-Match` does not name its ETag. Nothing was changed.")


def headers(etag: str) -> dict[str, str]:
    # The answer also holds what changes without an edit, so a cache must not take the ETag to mean "same".
    return {"ETag": etag, "Cache-Control": "no-store"}


def expected(request: Request) -> list[str] | None:
    """The ETags that the request accepts, or None for any."""
    listed = parse_etags(request.headers.get("If-Match", "*"))
    # A proxy that compresses an answer marks its ETag as weak.
    return None if listed == ["*"] else [etag.removeprefix("W/") for etag in listed]
