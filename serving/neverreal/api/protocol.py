"""uvicorn's HTTP protocol, with the limits that it lacks, and no body lost to `Upgrade`."""

import asyncio
import re
import time
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from neverreal.api.crowd import Crowd
from neverreal.api.limits import STALL_SECONDS

# Generous, because the read that starts a head can also hold the end of the previous request.
_MAX_HEAD_BYTES = 512 * 2**10
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*(?=\r\n)", re.IGNORECASE)


class Protocol(HttpToolsProtocol):
    _in_body = False
    _head_bytes = 0
    _head_deadline: asyncio.TimerHandle | None = None
    _write_deadline: asyncio.TimerHandle | None = None

    def __init__(self, crowd: Crowd, **options: Any) -> None:
        super().__init__(**options)
        self._crowd = crowd
        self.last_used = time.monotonic()

    def is_busy(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def evict(self) -> None:
        self.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._crowd.make_room(cast("set[Protocol]", self.connections))
        super().connection_made(transport)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._head_deadline)
        _cancel(self._write_deadline)
        super().connection_lost(exc)

    def pause_writing(self) -> None:
        # Closing would wait for the caller to read the rest, which it may never do.
        self._write_deadline = self.loop.call_later(STALL_SECONDS, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        _cancel(self._write_deadline)
        super().resume_writing()

    def _expect_head(self) -> None:
        """uvicorn's own time limit covers only the silence after a reply."""
        if self._head_deadline is None:
            self._head_deadline = self.loop.call_later(
                self.timeout_keep_alive, self.transport.close
            )

    def data_received(self, data: bytes) -> None:
        if not self._in_body:
            self._head_bytes += len(data)
            # The parser skips the body of a request that offers HTTP/2, as Java's client does.
            end = data.find(b"\r\n\r\n")
            if offer := _UPGRADE.search(data, 0, len(data) if end < 0 else end + 2):
                data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)
        if self._head_bytes > _MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")
        elif self._head_bytes:
            self._expect_head()

    def on_headers_complete(self) -> None:
        _cancel(self._head_deadline)
        self._in_body, self._head_bytes, self._head_deadline = True, 0, None
        self.last_used = time.monotonic()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()


def _cancel(deadline: asyncio.TimerHandle | None) -> None:
    if deadline:
        deadline.cancel()
