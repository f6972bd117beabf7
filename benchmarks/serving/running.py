"""A server in another process, on loopback. The tests start theirs here too."""

import contextlib
import http.client
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import psutil

Result = TypeVar("Result")


@dataclass
class Server:
    port: int
    process: subprocess.Popen[bytes]
    log: Path | None = None
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def request(
        self, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> tuple[int, bytes]:
        """Status 0 means that nothing answered."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 300)) as link:
            try:
                method = "GET" if body is None else "POST"
                link.request(method, path, body, {**self.headers, **(headers or {})})
                reply = link.getresponse()
                return reply.status, reply.read()
            except (OSError, http.client.HTTPException):
                return 0, b""

    def family(self, command_holds: str = "") -> list[psutil.Process]:
        """The process and its descendants; only those whose command line holds the text."""
        root = psutil.Process(self.process.pid)
        members = []
        for member in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                if command_holds in " ".join(member.cmdline()):
                    members.append(member)
        return members

    def java(self) -> list[psutil.Process]:
        return self.family("org.pytorch.serve.ModelServer")

    def workers(self) -> list[psutil.Process]:
        return self.family("model_service_worker.py")

    def megabytes(self) -> float:
        return self._total(lambda member: member.memory_info().rss) / 1e6

    def cpu_seconds(self) -> float:
        return self._total(lambda member: sum(member.cpu_times()[:2]))

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for member in self.family():
            with contextlib.suppress(psutil.Error):
                total += measure(member)
        return total


def wait_for(condition: Callable[[], Result | None], seconds: float = 240) -> Result:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        time.sleep(0.02)
    return result


def alive(processes: list[psutil.Process]) -> list[psutil.Process]:
    living = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living


@contextlib.contextmanager
def started(command: list[str], environment: Mapping[str, str]) -> Iterator[Server]:
    """Runs a command with its output in a log, and leaves none of its processes behind."""
    inherited = {name: text for name, text in os.environ.items() if name != "NEVERREAL_API_KEY"}
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env={**inherited, **environment}
        )
        server = Server(0, process, Path(log.name))
        try:
            yield server
        finally:
            family = server.family() if process.poll() is None else []
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(40)
            for member in alive(family):
                with contextlib.suppress(psutil.Error):
                    member.kill()
            process.wait()


@contextlib.contextmanager
def serving(*options: object, api_key: str = "") -> Iterator[Server]:
    """`neverreal serve` with these options, once it is ready."""
    command = [sys.executable, "-m", "neverreal", "serve", "--port", "0", *map(str, options)]
    with started(command, {"NEVERREAL_API_KEY": api_key}) as server:

        def announced_port() -> str:
            assert server.log
            output = server.log.read_text()
            if server.process.poll() is not None:
                raise RuntimeError(f"The service ended at start-up: {output}")
            return output.partition("http://127.0.0.1:")[2].partition(" ")[0]

        server.port = int(wait_for(announced_port))
        wait_for(lambda: server.request("/readyz")[0] == 200)
        if api_key:
            server.headers["Authorization"] = f"Bearer {api_key}"
        yield server
