"""Things that go wrong in production, done to a server of ours. Each raises unless it copes."""

import contextlib
import http.client
import io
import json
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor

from benchmarks.serving.running import Server, alive, wait_for
from neverreal.formats import MAX_COUNT


def abandon_uploads(server: Server) -> None:
    for _ in range(20):
        with socket.create_connection(("127.0.0.1", server.port)) as link:
            link.sendall(b"POST /classify HTTP/1.1\r\nHost: x\r\nContent-Length: 900000\r\n\r\n")
            link.sendall(bytes(100_000))
    _recovers(server)


def overload(server: Server) -> None:
    body = _order(server, MAX_COUNT)
    with ThreadPoolExecutor(24) as pool:
        statuses = set(pool.map(lambda _: server.request("/generate", body)[0], range(24)))
    assert statuses == {200, 503}, statuses
    _recovers(server)


def kill_worker(server: Server) -> None:
    workers = server.workers()
    workers[0].kill()
    wait_for(lambda: workers[0] not in (now := server.workers()) and len(now) == len(workers))
    _recovers(server)


def kill_process(server: Server) -> None:
    """One of the embedded service's. Only the requests that it held are lost."""
    before = server.family()
    before[-1].kill()
    wait_for(lambda: before[-1] not in (now := server.family()) and len(now) == len(before))
    _recovers(server)


def kill_java(server: Server) -> None:
    old = server.java() + server.workers()
    old[0].kill()
    wait_for(lambda: server.java() and not alive(old))
    assert server.request("/healthz")[0] == 200
    _recovers(server)


def terminate(server: Server) -> None:
    """SIGTERM with a request in hand: it is answered in full, and no process stays behind."""
    family, body = server.family(), _order(server, 64)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, 120)) as link:
        link.putrequest("POST", "/generate")
        link.putheader("Content-Length", str(len(body)))
        link.putheader("Expect", "100-continue")
        link.endheaders()
        assert link.sock and link.sock.recv(4096).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_for(lambda: server.request("/healthz")[0] == 0)
        link.send(body)
        reply = link.getresponse()
        assert reply.status == 200, reply.status
        assert len(zipfile.ZipFile(io.BytesIO(reply.read())).namelist()) == 64
    assert server.process.wait(60) == 0
    wait_for(lambda: not alive(family), 20)


def _order(server: Server, count: int) -> bytes:
    label = json.loads(server.request("/model")[1])["classes"][0]
    return json.dumps({"label": label, "count": count, "format": "zip"}).encode()


def _recovers(server: Server) -> None:
    wait_for(lambda: server.request("/readyz")[0] == 200)
    assert server.request("/generate", _order(server, 1))[0] == 200
