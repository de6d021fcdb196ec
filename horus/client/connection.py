"""Sends requests to one address, and to no other, and turns the replies into shapes or errors."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qs, quote, urlsplit
from uuid import UUID

import httpx2
from pydantic import TypeAdapter, ValidationError

from horus.client.errors import BY_STATUS, ApiError, UnexpectedReply, Unreachable
from horus.client.shapes import Page, Refusal, Shape, Versioned

S = TypeVar("S", bound=Shape)
Id = UUID | str

_ANY: TypeAdapter[Any] = TypeAdapter(Any, config={"ser_json_inf_nan": "constants"})


class Connection:
    def __init__(
        self, url: str, key: str | None, timeout: float, transport: httpx2.BaseTransport | None
    ) -> None:
        self.url = _address(url)
        self._http = httpx2.Client(
            base_url=f"{self.url}/api",
            headers={"Accept": "application/json", **_authorization(key)},
            timeout=timeout,
            transport=transport,
            follow_redirects=False,
        )
        self._acting: dict[str, bytes] = {}

    def close(self) -> None:
        # One that acts as an account has only borrowed them.
        if not self._acting:
            self._http.close()

    def acting_as(self, account: str) -> "Connection":
        # A header loses the spaces around it, and would then name another account.
        if not account or account != account.strip() or re.search("[\0-\x1f\x7f]", account):
            raise ValueError(f"{str(account)[:100]!r} cannot be sent as an account's name.")
        other = copy.copy(self)
        other._acting = {"Horus-Account": account.encode()}
        return other

    def send(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> httpx2.Response:
        try:
            reply = self._http.request(
                method,
                path,
                params={name: value for name, value in (query or {}).items() if value is not None},
                content=None if body is None else _ANY.dump_json(body),
                headers={"Content-Type": "application/json", **self._acting, **(headers or {})},  # type: ignore[arg-type]
            )
        except httpx2.RequestError as error:
            raise Unreachable(f"No reply from {self.url}: {str(error) or type(error).__name__}") from error
        if reply.is_error:
            raise _refusal(reply)
        if not reply.is_success:
            raise UnexpectedReply(
                f"{self.url} redirects to {reply.headers.get('Location')}. "
                "Redirects are not followed: give Horus's own address."
            )
        return reply

    def call(self, shape: type[S], method: str, path: str, body: Any = None, **options: Any) -> S:
        reply = self.send(method, path, body, **options)
        try:
            answer = shape.model_validate_json(reply.content)
        except ValidationError as error:
            raise self._unexpected(error) from error
        if isinstance(answer, Versioned):
            vars(answer)["etag"] = reply.headers.get("ETag")
        return answer

    def delete(self, path: str, **options: Any) -> None:
        # Any web page would answer 200, and nothing would have been deleted.
        if (status := self.send("DELETE", path, **options).status_code) != 204:
            raise UnexpectedReply(f"{self.url} does not answer as Horus's API does: status {status}.")

    def items(self, shape: type[S], path: str, key: str, page_size: int, **query: Any) -> Iterator[S]:
        """Fetches each page as it is needed."""
        query["limit"] = page_size
        while True:
            page = self.call(Page, "GET", path, query=query)
            try:
                found = TypeAdapter(list[shape]).validate_python(getattr(page, key, None))  # type: ignore[valid-type]
            except ValidationError as error:
                raise self._unexpected(error) from error
            yield from found
            if page.next is None:
                return
            # `next` may name another origin, such as the public one. Only its cursor is taken.
            cursor = parse_qs(urlsplit(page.next).query).get("cursor")
            if cursor in (None, query.get("cursor")):
                raise UnexpectedReply(f"{self.url} names a next page without a new cursor.")
            query["cursor"] = cursor

    def _unexpected(self, error: ValidationError) -> UnexpectedReply:
        first = error.errors()[0]
        cause = ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
        return UnexpectedReply(f"{self.url} does not answer as Horus's API does: {cause}.")


def segment(id: Id) -> str:
    """An id as part of a path, where other text could name another route."""
    try:
        return str(UUID(str(id)))
    except ValueError:
        raise ValueError(f"{str(id)[:100]!r} is not an id. Ids are UUIDs.") from None


def name_segment(name: str) -> str:
    """A name as part of a path."""
    # The server drops a last slash, and would take it for another name.
    if not name or name.endswith("/"):
        raise ValueError(f"{name[:100]!r} cannot be used in a URL: it is empty, or ends in a slash.")
    return quote(name, safe="").replace(".", "%2E")


def _address(url: str) -> str:
    problem = ValueError("The address must be like https://horus.example, without credentials or a query.")
    try:
        parts = httpx2.URL(url.strip())
    except httpx2.InvalidURL:
        raise problem from None
    if parts.scheme not in ("http", "https") or not parts.host or (parts.port or 0) > 65535:
        raise problem
    if parts.userinfo or "?" in url or "#" in url:
        raise problem
    return f"{parts.scheme}://{parts.netloc.decode()}" + (
        parts.raw_path.decode().rstrip("/").removesuffix("/api")
    )


def _authorization(key: str | None) -> dict[str, str]:
    if key is None:
        return {}
    # The HTTP library would refuse it too, but with an error that quotes it.
    if not re.fullmatch("[!-~]+", key.strip()):
        raise ValueError("The key is empty, or has characters that no key has.")
    return {"Authorization": f"Bearer {key.strip()}"}


def _refusal(reply: httpx2.Response) -> ApiError:
    try:
        said = Refusal.model_validate_json(reply.content)
    except ValidationError:
        said = Refusal(detail=f"{reply.url.copy_with(query=None)} answered {reply.status_code}.")
    wait = reply.headers.get("Retry-After", "")
    kind = BY_STATUS.get(reply.status_code, ApiError)
    return kind(reply.status_code, said.detail, said.errors, int(wait) if wait.isdecimal() else None)
