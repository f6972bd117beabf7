"""The listening socket and uvicorn."""

import ctypes
import errno
import gc
import platform
import socket

import uvicorn
from starlette.types import ASGIApp

from neverreal.api.protocol import Protocol
from neverreal.errors import NeverrealError

_BACKLOG = 2048
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def bind(host: str, port: int) -> socket.socket:
    """Claims the address before the slow part of start-up, so that a mistake shows at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise _cannot_listen(host, port, error) from None
    return listener


def listen(listener: socket.socket) -> str:
    """Starts to accept connections, and returns the URL."""
    host, port = listener.getsockname()[:2]
    try:
        listener.listen(_BACKLOG)
    except OSError as error:
        raise _cannot_listen(host, port, error) from None
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serves until SIGTERM or SIGINT, then finishes the requests in hand."""
    config = uvicorn.Config(
        app,
        http=Protocol,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=_BACKLOG,
        timeout_keep_alive=75,  # longer than load balancers keep theirs, so they close first
        timeout_graceful_shutdown=25,
    )
    _give_large_blocks_back()
    gc.freeze()  # the collector need not walk the imported modules again during requests
    uvicorn.Server(config).run(sockets=[listener])


def _give_large_blocks_back() -> None:
    """Left to itself, glibc keeps hundreds of megabytes after a few large pictures."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 8 * 2**20)


def _cannot_listen(host: str, port: int, error: OSError) -> NeverrealError:
    if error.errno == errno.EADDRINUSE:
        return NeverrealError(
            f"Port {port} on {host} is already in use. Stop that program or choose another --port."
        )
    return NeverrealError(
        f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --host or --port."
    )
