"""uvicorn's HTTP protocol, with a limit on headers and without its loss of a body to `Upgrade`."""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# Generous, because the read that starts a head can also hold the end of the previous request.
_MAX_HEAD_BYTES = 512 * 2**10
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*(?=\r\n)", re.IGNORECASE)


class Protocol(HttpToolsProtocol):
    _in_body = False
    _head_bytes = 0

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

    def on_headers_complete(self) -> None:
        self._in_body, self._head_bytes = True, 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()
