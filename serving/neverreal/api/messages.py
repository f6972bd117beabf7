"""A request and its reply, as the routes see them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import to_json

from neverreal.api.limits import MAX_JSON_BYTES, Claim
from neverreal.api.statuses import HttpError
from neverreal.errors import InvalidRequest


@dataclass(slots=True)
class Response:
    body: bytes
    media_type: str  # empty for a reply that cannot have a body
    status: int = 200
    headers: Mapping[str, str] | None = None  # never a caller's text


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), "application/json", status, headers)


class Request:
    """Filled in by its connection as it arrives. The body stays in memory, within limits."""

    method = "-"
    path = "-"  # still percent-encoded
    query_string = b""
    body_limit = MAX_JSON_BYTES
    keep_alive = False
    arrived = False
    early_reply: Response | None = None  # set when its head or length settles the answer

    def __init__(self, caller: str, memory: Claim) -> None:
        self.caller = caller
        self.memory = memory
        self.target = b""
        self.headers: dict[bytes, bytes] = {}  # by lower-case name
        self.started = time.perf_counter()
        self._chunks: list[bytes] = []
        self._length = 0

    def check_length(self, length: int) -> None:
        if length > (limit := self.body_limit):
            stated = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
            raise HttpError(
                413, f"The body is too large: the limit is {stated}. Send a smaller one."
            )

    def add_to_body(self, chunk: bytes) -> None:
        self._length += len(chunk)
        self.check_length(self._length)
        self.memory.add(len(chunk))
        self._chunks.append(chunk)

    def take_body(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)

    def release(self) -> None:
        self._chunks = []
        self.memory.release()

    def query(self, names: tuple[str, ...]) -> dict[str, str]:
        """The named fields. Others are ignored, since proxies and browsers add their own."""
        fields: dict[str, str] = {}
        if self.query_string:
            text = self.query_string.decode(errors="replace")
            for name, value in parse_qsl(text, keep_blank_values=True):
                if name in fields:
                    raise InvalidRequest(f"The query gives `{name}` twice; give it once.")
                if name in names:
                    fields[name] = value
        return fields
