"""The listening sockets, and the processes that serve them."""

import errno
import gc
import socket

from neverreal.allocator import give_large_blocks_back
from neverreal.api.app import Service
from neverreal.api.event_loop import BACKLOG, allow_many_connections, serve
from neverreal.api.workers import supervise
from neverreal.errors import NeverrealError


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


def listen(claimed: socket.socket, count: int) -> list[socket.socket]:
    """Starts to accept connections, on `count` sockets among which Linux deals them out."""
    address = claimed.getsockname()
    try:
        # Alone first: sockets that share a port would also share it with another service.
        claimed.listen(BACKLOG)
        if count == 1:
            return [claimed]
        claimed.close()
        return [
            socket.create_server(
                address,
                family=claimed.family,
                backlog=BACKLOG,
                reuse_port=True,
                dualstack_ipv6=claimed.family == socket.AF_INET6,
            )
            for _ in range(count)
        ]
    except OSError as error:
        raise _cannot_listen(address[0], address[1], error) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(service: Service, listeners: list[socket.socket], forks: bool) -> None:
    """Serves, a process to a listener, until SIGTERM or SIGINT; then finishes what is in hand."""
    most = allow_many_connections()
    give_large_blocks_back()
    gc.freeze()  # the collector need not walk, and so copy, what the processes share
    if not forks:
        serve(service, listeners[0], most)
        return

    def work(number: int, replaces: bool, lifeline: int) -> None:
        if replaces:
            service.metrics.replaced.add()
        serve(service, listeners[number], most, lifeline)

    supervise(listeners, work, service.budgets.forget)


def _cannot_listen(host: str, port: int, error: OSError) -> NeverrealError:
    if error.errno == errno.EADDRINUSE:
        return NeverrealError(
            f"Port {port} on {host} is already in use. Stop that program or choose another --port."
        )
    return NeverrealError(
        f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --host or --port."
    )
