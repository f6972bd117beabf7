"""The listening sockets and uvicorn."""

import asyncio
import errno
import functools
import gc
import socket

import uvicorn

from neverreal.allocator import give_large_blocks_back
from neverreal.api.app import Service
from neverreal.api.crowd import Crowd, allow_many_connections
from neverreal.api.protocol import Protocol
from neverreal.api.workers import supervise
from neverreal.errors import NeverrealError

_BACKLOG = 2048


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
        claimed.listen(_BACKLOG)
        if count == 1:
            return [claimed]
        claimed.close()
        return [
            socket.create_server(
                address,
                family=claimed.family,
                backlog=_BACKLOG,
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
    crowd = Crowd(allow_many_connections(), service.metrics.evicted)
    config = uvicorn.Config(
        service.with_cors(),
        http=functools.partial(Protocol, crowd),  # type: ignore[arg-type]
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
    config.load()
    give_large_blocks_back()
    gc.freeze()  # the collector need not walk, and so copy, what the processes share

    def work(number: int, replaces: bool, lifeline: int) -> None:
        if replaces:
            service.metrics.replaced.add()
        _Worker(config, lifeline).run(sockets=[listeners[number]])

    if forks:
        supervise(listeners, work, service.budgets.forget)
    else:
        uvicorn.Server(config).run(sockets=listeners)


class _Worker(uvicorn.Server):
    """Also stops when the supervisor closes its end of a pipe, or dies."""

    def __init__(self, config: uvicorn.Config, lifeline: int) -> None:
        super().__init__(config)
        self._lifeline = lifeline

    async def main_loop(self) -> None:
        loop = asyncio.get_running_loop()

        def stop() -> None:
            self.should_exit = True
            loop.remove_reader(self._lifeline)

        loop.add_reader(self._lifeline, stop)
        await super().main_loop()


def _cannot_listen(host: str, port: int, error: OSError) -> NeverrealError:
    if error.errno == errno.EADDRINUSE:
        return NeverrealError(
            f"Port {port} on {host} is already in use. Stop that program or choose another --port."
        )
    return NeverrealError(
        f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --host or --port."
    )
