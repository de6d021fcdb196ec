"""The meter's own errors, in the shape that the handler's SDK expects of its provider."""

from aiohttp import web

# By status: OpenAI's code, and Anthropic's type.
_KINDS = {
    400: ("invalid_request", "invalid_request_error"),
    401: ("invalid_api_key", "authentication_error"),
    402: ("insufficient_quota", "billing_error"),
    404: ("unknown_url", "not_found_error"),
    413: ("request_too_large", "request_too_large"),
    429: ("rate_limit_exceeded", "rate_limit_error"),
    502: ("server_error", "api_error"),
}


class Refused(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status

    def response(self, protocol: str) -> web.Response:
        code, kind = _KINDS[self.status]
        error = {"type": kind, "message": str(self)}
        body = (
            {"type": "error", "error": error}
            if protocol == "anthropic"
            else {"error": error | {"code": code, "param": None}}
        )
        # Both SDKs obey this header.
        headers = {"x-should-retry": "true" if self.status >= 500 else "false"}
        return web.json_response(body, status=self.status, headers=headers)
