"""Reading request bodies: within limits, in memory only, and as clients really send them."""

import asyncio
import contextlib
import logging

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from neverreal.api.limits import STALL_SECONDS, Claim

_MAX_PARTS = 64
_ARRIVED = "neverreal.body_arrived"
_LINGER_SECONDS = 5

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it would quote from uploads


async def read_body(request: Request, limit: int, memory: Claim) -> bytes:
    if int(request.headers.get("content-length") or 0) > limit:
        raise _too_large(limit)
    chunks, size = [], 0
    while True:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                message = await request.receive()
        except TimeoutError:
            request.scope[_ARRIVED] = True  # as far as it ever will
            detail = f"The body stopped arriving for {STALL_SECONDS} s; send it again."
            raise HTTPException(408, detail, {"connection": "close"}) from None
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        request.scope[_ARRIVED] = not message["more_body"]
        chunks.append(message["body"])
        size += len(message["body"])
        if size > limit:
            raise _too_large(limit)
        memory.add(len(message["body"]))
        if not message["more_body"]:
            return b"".join(chunks)


def is_still_sending(request: Request) -> bool:
    return request.method == "POST" and not request.scope.get(_ARRIVED)


async def discard_body(request: Request) -> None:
    """Closing on a caller in mid-upload would show it a broken pipe instead of our refusal."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while (await request.receive()).get("more_body"):
                pass


def _too_large(limit: int) -> HTTPException:
    stated = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    return HTTPException(413, f"The body is too large: the limit is {stated}. Send a smaller one.")


def read_upload(body: bytes, content_type: str) -> tuple[bytes, list[str]]:
    """A form's `file` and `classifier` fields. What is no form, whatever its type, is the file."""
    if not content_type.lower().startswith("multipart/"):
        return body, []
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary and body.startswith(b"--"):
        raise HTTPException(
            400, "The Content-Type has no multipart boundary; let your client set that header."
        )
    if not boundary or b"--" + boundary not in body[:4096]:
        return body, []
    form = _Form()
    try:
        MultipartParser(boundary, form.callbacks()).write(body)  # type: ignore[arg-type]
    except FormParserError as error:
        raise HTTPException(400, f"The multipart form is malformed: {error}") from None
    if not form.complete:
        raise HTTPException(400, "The multipart form is truncated; send it again.")
    files = form.values(b"file")
    if len(files) != 1:
        raise HTTPException(
            422, f"The form has {len(files)} fields named `file`; send the image in exactly one."
        )
    return files[0], [name[:100].decode(errors="replace") for name in form.values(b"classifier")]


class _Form:
    """Collects parts in memory. The library's own collectors spill large ones to disk."""

    def __init__(self) -> None:
        self.parts: list[tuple[bytes | None, list[memoryview]]] = []
        self.complete = False
        self._header = self._value = b""
        self._name: bytes | None = None

    def values(self, field: bytes) -> list[bytes]:
        return [b"".join(pieces) for name, pieces in self.parts if name == field]

    def callbacks(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in vars(_Form) if name.startswith("on_")}

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._name = parse_options_header(self._value)[1].get(b"name")
        self._header = self._value = b""

    def on_headers_finished(self) -> None:
        if len(self.parts) == _MAX_PARTS:
            raise HTTPException(400, f"The form has over {_MAX_PARTS} fields; send only `file`.")
        self.parts.append((self._name, []))
        self._name = None

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.parts[-1][1].append(memoryview(data)[start:end])

    def on_end(self) -> None:
        self.complete = True
