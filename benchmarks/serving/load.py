"""Load from wrk, and what it measured."""

import json
import statistics
import subprocess
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path

from benchmarks.serving.running import Server

CONNECTIONS = 16
_ROUNDS = 3


@dataclass(frozen=True)
class Workload:
    content_type: str
    bodies: list[bytes]


@dataclass(frozen=True)
class Run:
    per_second: float
    p50_ms: float
    p99_ms: float
    cpu_ms_per_request: float


def run(server: Server, path: str, workload: Workload, connections: int, seconds: int) -> Run:
    headers = {**server.headers, "Content-Type": workload.content_type}
    with tempfile.TemporaryDirectory() as folder:
        for number, body in enumerate(workload.bodies, 1):
            Path(folder, str(number)).write_bytes(body)
        command = [
            *("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"),
            *(part for name, text in headers.items() for part in ("-H", f"{name}: {text}")),
            *("-s", str(Path(__file__).with_name("wrk.lua")), server.url + path),
            *("--", folder, str(len(workload.bodies))),
        ]
        cpu_before = server.cpu_seconds()
        output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        cpu = server.cpu_seconds() - cpu_before
    # wrk leaves its last requests queued. One more waits behind them, so the next run starts clear.
    server.request(path, workload.bodies[0], headers)
    summary = json.loads(output.splitlines()[-1])
    if summary["failed"] or not summary["requests"]:
        raise RuntimeError(f"Requests to {path} failed, so there is no figure:\n{output}")
    return Run(
        summary["requests"] / summary["microseconds"] * 1e6,
        summary["p50"] / 1e3,
        summary["p99"] / 1e3,
        round(cpu / summary["requests"] * 1e3, 3),
    )


def measure(server: Server, path: str, workload: Workload, seconds: int) -> dict[int, Run]:
    """By connections. At 16, each figure is the median of three rounds, once Java has compiled."""
    run(server, path, workload, CONNECTIONS, seconds * (5 if server.java() else 1))
    rounds = [run(server, path, workload, CONNECTIONS, seconds) for _ in range(_ROUNDS)]
    median = Run(*map(statistics.median, zip(*map(astuple, rounds), strict=True)))
    return {CONNECTIONS: median, 1: run(server, path, workload, 1, seconds)}
