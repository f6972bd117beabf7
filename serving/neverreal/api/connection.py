"""One caller's connection: llhttp parses its requests, and the replies go out in order.

uvicorn in this place costs a small request a tenth more processor time, and sets no limit on
headers, on idle connections or on a caller that stops reading.
"""

import asyncio
import functools
import re
import time
from collections import deque
from collections.abc import MutableSet
from email.utils import formatdate
from http import HTTPStatus
from typing import Any, cast

import httptools

from neverreal.api.app import Service
from neverreal.api.limits import IDLE_SECONDS, MAX_HEAD_BYTES, STALL_SECONDS
from neverreal.api.messages import Request, Response
from neverreal.api.statuses import HttpError
from neverreal.errors import NeverrealError

_PIECE_BYTES = 256 * 2**10
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*(?=\r\n)", re.IGNORECASE)
_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n" for each in HTTPStatus}


class Connection(asyncio.Protocol):
    """Its owner calls `expire` once `deadline` has passed, which spares each request a timer."""

    def __init__(self, service: Service, open_connections: MutableSet["Connection"]) -> None:
        self._service = service
        self._open = open_connections
        self._parser: Any = httptools.HttpRequestParser(self)  # None once no more is wanted
        self._incoming: Request | None = None
        self._in_body = False
        self._head_bytes = 0
        self._due: deque[Request] = deque()  # to be answered; the first is being answered
        self._answering: asyncio.Task[None] | None = None
        self._writable: asyncio.Future[None] | None = None
        self._last = False  # close after the request in hand
        self._invite = False  # the caller waits for `100 Continue`
        self.deadline = time.monotonic() + IDLE_SECONDS

    @property
    def is_busy(self) -> bool:
        return bool(self._due) or self._in_body

    def expire(self) -> None:
        if self._due and not self._writable:
            return  # the caller is waiting for us
        if self._in_body and self._parser and not self._due:
            detail = f"The body stopped arriving for {STALL_SECONDS} s; send it again."
            self._give_up(HttpError(408, detail))
        else:
            self.abort()

    def abort(self) -> None:
        self._open.discard(self)
        self._transport.abort()  # closing would wait for the caller to read, which it may never do

    def finish(self) -> None:
        """Closes once the request in hand has been answered."""
        self._last = True
        if not self.is_busy:
            self._transport.close()

    # What the event loop calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._caller = (transport.get_extra_info("peername") or "-")[0]
        self._open.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open.discard(self)
        if self._incoming and self._in_body and not self._incoming.early_reply:
            self._service.finish(self._incoming, None)
        self._parser = self._incoming = None
        self.resume_writing()

    def data_received(self, data: bytes) -> None:
        if not self._parser:
            return
        if self._in_body:
            self.deadline = time.monotonic() + STALL_SECONDS
        else:
            # The parser skips the body of a request that offers HTTP/2, as Java's client does.
            end = data.find(b"\r\n\r\n")
            if offer := _UPGRADE.search(data, 0, len(data) if end < 0 else end + 2):
                data = data[: offer.start()] + data[offer.end() :]
        self._head_bytes += len(data)  # the parser's callbacks reset it
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._give_up(HttpError(400, "This is not a valid HTTP/1.1 request."))
        if self._head_bytes > MAX_HEAD_BYTES:
            self._give_up(HttpError(400, "The request's headers are too large."))
        if self._invite and not self._due:
            self._send_invitation()

    def pause_writing(self) -> None:
        self._writable = asyncio.get_running_loop().create_future()
        self.deadline = time.monotonic() + STALL_SECONDS

    def resume_writing(self) -> None:
        if self._writable and not self._writable.done():
            self._writable.set_result(None)
        self._writable = None

    # What the parser calls.

    def on_message_begin(self) -> None:
        self._request = self._incoming = self._service.begin(self._caller)

    def on_url(self, target: bytes) -> None:
        self._request.target += target

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_body:  # trailers are not headers
            self._request.headers.setdefault(name.lower(), value)

    def on_headers_complete(self) -> None:
        request, parser = self._request, self._parser
        url = httptools.parse_url(request.target)
        request.path, request.query_string = (url.path or b"/").decode("ascii"), url.query or b""
        request.method = parser.get_method().decode()
        request.keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        self._in_body, self._head_bytes = True, 0
        self.deadline = time.monotonic() + STALL_SECONDS
        self._invite = b"expect" in request.headers
        if reply := self._service.admit(request):
            self._reply_early(request, reply)

    def on_body(self, chunk: bytes) -> None:
        request, self._head_bytes = self._request, 0
        # A refused body is read and dropped: closing would show a broken pipe, not the refusal.
        if not request.early_reply:
            try:
                request.add_to_body(chunk)
            except NeverrealError as error:
                self._reply_early(request, self._service.refusal(error))

    def on_message_complete(self) -> None:
        request, self._incoming = self._request, None
        request.arrived = True
        self._in_body, self._invite, self._head_bytes = False, False, 0
        if not request.early_reply:
            self._enqueue(request)
        elif not self._due:
            self._transport.close()  # its early reply said so

    # Answering.

    def _send_invitation(self) -> None:
        self._invite = False
        self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _give_up(self, error: HttpError) -> None:
        """Reads no more, and closes after the replies that are due."""
        if not self._parser:
            return
        request = self._incoming or self._service.begin(self._caller)
        self._parser = self._incoming = None
        self._in_body = request.keep_alive = False
        if not request.early_reply:
            self._reply_early(request, self._service.refusal(error))
        elif not self._due:
            self.abort()

    def _reply_early(self, request: Request, reply: Response) -> None:
        request.early_reply, self._invite = reply, False
        request.release()
        self._enqueue(request)

    def _enqueue(self, request: Request) -> None:
        self._due.append(request)
        if len(self._due) == 1:
            self._answering = asyncio.get_running_loop().create_task(self._answer_all())
        else:
            self._transport.pause_reading()  # or pipelined requests could pile up without end

    async def _answer_all(self) -> None:
        transport, due = self._transport, self._due
        while due:
            request, response = due[0], None
            if not transport.is_closing():
                response = request.early_reply or await self._service.respond(request)
                self._last |= not (request.keep_alive and request.arrived)
                await self._send(request, response)
            self._service.finish(request, response)
            due.popleft()
            if self._last and self._incoming is not request:
                transport.close()
            if due:
                await asyncio.sleep(0)  # other callers get a turn between pipelined requests
                if len(due) == 1 and not transport.is_closing():
                    transport.resume_reading()
        waits = STALL_SECONDS if self._in_body or self._last else IDLE_SECONDS
        self.deadline = time.monotonic() + waits
        if self._invite and not transport.is_closing():
            self._send_invitation()

    async def _send(self, request: Request, response: Response) -> None:
        """A large body goes in pieces, so that it counts against the budget until it is read."""
        head = f"{_STATUS_LINES[response.status]}date: {_date(int(time.time()))}\r\n"
        if response.media_type:
            head += f"content-type: {response.media_type}\r\n"
            head += f"content-length: {len(response.body)}\r\n"
        for name, value in self._service.headers(request, response).items():
            head += f"{name}: {value}\r\n"
        head += "connection: close\r\n\r\n" if self._last else "\r\n"
        body = b"" if request.method == "HEAD" else response.body
        piece, sent = head.encode() + body[:_PIECE_BYTES], _PIECE_BYTES
        while piece and not self._transport.is_closing():
            self._transport.write(piece)
            if self._writable:
                await self._writable
            piece, sent = body[sent : sent + _PIECE_BYTES], sent + _PIECE_BYTES


@functools.lru_cache(maxsize=1)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)
