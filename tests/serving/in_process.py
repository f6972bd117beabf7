"""The service on this process's event loop, with networks that can be held or broken."""

import asyncio
import socket
import threading
from typing import NamedTuple

import uvicorn
from uvicorn.server import ServerState

from neverreal import Model
from neverreal.api.app import Service
from neverreal.api.crowd import Crowd
from neverreal.api.engine import Engine
from neverreal.api.protocol import Protocol
from neverreal.api.settings import Settings


class Gated:
    """The real networks. Calls of over four images, and the slow network's, wait for `gate`."""

    def __init__(self, networks):
        self.networks, self.device, self.streams = networks, "cpu", 1
        self.seconds = {name: 1 if "pretrained" in name else 1e-4 for name in networks.seconds}
        self.gate, self.error, self.held = threading.Event(), None, []

    def run(self, name, *inputs):
        if self.error:
            raise self.error
        if len(inputs[0]) > 4 or "pretrained" in name:
            self.held.append(name)
            assert self.gate.wait(60)
        return self.networks.run(name, *inputs)


class Reply(NamedTuple):
    status: int
    headers: dict
    body: bytes


class Link:
    def __init__(self, reader, writer):
        self.reader, self.writer, self.send = reader, writer, writer.write

    async def reply(self, has_body=True):
        first, *lines = (await self.reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        size = int(headers.get("content-length", 0)) * has_body
        return Reply(int(first.split()[1]), headers, await self.reader.readexactly(size))

    async def is_closed(self):
        return await self.reader.read() == b""


def request(target, body=None, method=None, **headers):
    if body is not None:
        headers.setdefault("content_length", len(body))
    lines = [f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()]
    first = f"{method or ('GET' if body is None else 'POST')} {target} HTTP/1.1\r\n"
    return "".join([first, *lines, "\r\n"]).encode() + (body or b"")


class Local:
    def __init__(self, model, most=100, threads=1, inline=True, idle=60, **settings):
        self.networks = Gated(model.networks)
        self.engine = Engine(Model(model.bundle, self.networks), threads, 1, inline)
        about = {"backend": "embedded", "runtime": "onnx", "device": "cpu"}
        service, state = Service(self.engine, about, Settings(**settings)), ServerState()
        options = {"interface": "asgi3", "timeout_keep_alive": idle, "log_config": None}
        config = uvicorn.Config(service.with_cors(), **options)
        crowd, self.connections = Crowd(most, service.metrics.evicted), state.connections
        self._accept = lambda: Protocol(crowd, config=config, server_state=state, app_state={})
        self._links = []

    def run(self, scenario):
        """Afterwards, with every caller gone, nothing may still count against a limit."""

        async def whole():
            try:
                await scenario(self)
            finally:
                self.networks.gate.set()
                for link in self._links:
                    link.writer.transport.abort()
            await until(lambda: not self.connections and len(asyncio.all_tasks()) <= 2)

        asyncio.run(asyncio.wait_for(whole(), 60))
        self.engine.close()
        assert not any(budget.taken.total(0) for budget in vars(self.engine.budgets).values())

    async def connect(self):
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        await asyncio.get_running_loop().connect_accepted_socket(self._accept, ours)
        self._links.append(Link(*await asyncio.open_connection(sock=theirs, limit=4096)))
        return self._links[-1]

    async def call(self, *parts, **headers):
        link = await self.connect()
        link.send(request(*parts, **headers))
        return await link.reply()

    async def in_hand(self, count, *parts):
        """Sends a request `count` times, and returns the replies to come once all have begun."""
        requests = self.engine.budgets.requests.taken
        wanted = requests.total(0) + count
        replies = asyncio.gather(*(self.call(*parts) for _ in range(count)))
        await until(lambda: requests.total(0) == wanted)
        return replies


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)
