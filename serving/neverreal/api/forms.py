"""Reading an upload as clients really send it, in memory only."""

import logging
from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from neverreal.api.classify_request import OPTIONS, ClassifyRequest, Upload, assemble, from_body
from neverreal.api.limits import MAX_IMAGES
from neverreal.api.statuses import HttpError
from neverreal.errors import InvalidRequest

_MAX_PARTS = MAX_IMAGES + 64

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it would quote from uploads


def read_upload(body: bytes, content_type: str, query: dict[str, str]) -> ClassifyRequest:
    """What is no form, whatever its type, is JSON or the image itself."""
    if not content_type.lower().startswith("multipart/"):
        return from_body(body, query.items())
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary and body.startswith(b"--"):
        raise HttpError(
            400, "The Content-Type has no multipart boundary; let your client set that header."
        )
    if not boundary or b"--" + boundary not in body[:4096]:
        return from_body(body, query.items())
    form = _Form()
    try:
        MultipartParser(boundary, form.callbacks()).write(body)  # type: ignore[arg-type]
    except FormParserError as error:
        raise HttpError(400, f"The multipart form is malformed: {error}") from None
    if not form.complete:
        raise HttpError(400, "The multipart form is truncated; send it again.")
    files = [part for part in form.parts if part.name in ("file", "files")]
    if not files:
        raise InvalidRequest("The form has no field named `file`; send the image in one.")
    uploads = [Upload(b"".join(part.pieces), part.filename) for part in files]
    named = [
        (part.name, b"".join(part.pieces)[:100].decode(errors="replace"))
        for part in form.parts
        if part.name in OPTIONS
    ]
    return assemble(uploads, len(files) > 1 or files[0].name == "files", [*query.items(), *named])


class _Part(NamedTuple):
    name: str
    filename: str | None
    pieces: list[memoryview]


class _Form:
    """Collects parts in memory. The library's own collectors spill large ones to disk."""

    def __init__(self) -> None:
        self.parts: list[_Part] = []
        self.complete = False
        self._header = self._value = b""
        self._disposition: dict[bytes, bytes] = {}

    def callbacks(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in vars(_Form) if name.startswith("on_")}

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = parse_options_header(self._value)[1]
        self._header = self._value = b""

    def on_headers_finished(self) -> None:
        if len(self.parts) == _MAX_PARTS:
            raise HttpError(400, f"The form has too many fields; send up to {MAX_IMAGES} images.")
        name, filename = (
            self._disposition.get(key, b"").decode(errors="replace")
            for key in (b"name", b"filename")
        )
        self.parts.append(_Part(name, filename or None, []))
        self._disposition = {}

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.parts[-1].pieces.append(memoryview(data)[start:end])

    def on_end(self) -> None:
        self.complete = True
