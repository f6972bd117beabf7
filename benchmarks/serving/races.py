"""Requests a second, ours against a rival's, on the same networks, requests and cores."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any

from benchmarks.record import record
from benchmarks.serving import rivals
from benchmarks.serving.load import CONNECTIONS, Run, Workload, measure
from benchmarks.serving.running import Server, serving
from benchmarks.serving.uploads import photograph
from neverreal import Model
from neverreal.bundle import Bundle
from neverreal.cores import available_cores
from neverreal.images import decode

Contender = Callable[[Bundle, str], AbstractContextManager[Server]]


def embedded(bundle: Bundle, route: str = "") -> AbstractContextManager[Server]:
    return serving("--model", bundle.folder, "--device", "cpu")


def backend(bundle: Bundle, route: str) -> AbstractContextManager[Server]:
    options = ("--backend", "torchserve", "--workers", available_cores())
    return serving("--model", bundle.folder, "--device", "cpu", *options)


# The route, our server, and each setting of the rival.
RACES: dict[str, tuple[str, *tuple[Contender, ...]]] = {
    "classify_vs_stock_torchserve": ("classify", embedded, rivals.stock_torchserve),
    "classify_vs_tuned_torchserve": ("classify", embedded, rivals.tuned_torchserve),
    "classify_vs_litserve": ("classify", embedded, *rivals.LITSERVES),
    "backend_vs_stock_torchserve": ("classify", backend, rivals.stock_torchserve),
    "generate_vs_stock_torchserve": ("generate", embedded, rivals.stock_torchserve),
    "generate_vs_tuned_torchserve": ("generate", embedded, rivals.tuned_torchserve),
}


def record_race(
    name: str,
    workload: Workload,
    ours: dict[int, Run],
    settings: list[dict[int, Run]],
    **notes: Any,
) -> None:
    """Against the rival's fastest setting: the rate, and the 99th percentile as `…_p99_vs_…`."""
    rival = max(settings, key=lambda runs: runs[CONNECTIONS].per_second)
    record(
        name,
        ours[CONNECTIONS].per_second,
        rival[CONNECTIONS].per_second,
        "requests/s",
        higher_is_faster=True,
        cores=available_cores(),
        mean_request_bytes=sum(map(len, workload.bodies)) // len(workload.bodies),
        ours_by_connections={count: asdict(run) for count, run in ours.items()},
        rival_by_connections={count: asdict(run) for count, run in rival.items()},
        **notes,
    )
    tails = ours[CONNECTIONS].p99_ms, rival[CONNECTIONS].p99_ms
    record(name.replace("_vs_", "_p99_vs_"), *tails, "ms", higher_is_faster=False)


class Races:
    def __init__(self, model: Model, seconds: int) -> None:
        self._model = model
        self._seconds = seconds
        self._runs: dict[tuple[Contender, str], dict[int, Run]] = {}
        classes = model.generated_classes
        orders = [{"label": classes[seed % len(classes)], "seed": seed} for seed in range(1000)]
        self.workloads = {
            "classify": Workload("image/jpeg", [photograph(model, seed) for seed in range(64)]),
            "generate": Workload("application/json", [json.dumps(o).encode() for o in orders]),
        }

    def run(self, name: str) -> None:
        route, *contenders = RACES[name]
        ours, *settings = (self.measure(contender, route) for contender in contenders)
        record_race(name, self.workloads[route], ours, settings)

    def measure(self, contender: Contender, route: str) -> dict[int, Run]:
        """One server runs at a time, and each is measured once for all of its races."""
        if (contender, route) not in self._runs:
            direct = contender in (rivals.stock_torchserve, rivals.tuned_torchserve)
            path = f"/predictions/{route}" if direct else f"/{route}"
            with contender(self._model.bundle, route) as server:
                self._check_answer(server, path, route)
                runs = measure(server, path, self.workloads[route], self._seconds)
            self._runs[contender, route] = runs
        return self._runs[contender, route]

    def _check_answer(self, server: Server, path: str, route: str) -> None:
        """A contender that does not do the job gets no figure."""
        workload = self.workloads[route]
        body = workload.bodies[0]
        status, reply = server.request(path, body, {"Content-Type": workload.content_type})
        if status != 200:
            raise RuntimeError(f"{path} answered {status}: {reply!r}")
        if route == "generate":
            decode(reply, self._model.image_size)
            return
        given = json.loads(reply)["probabilities"]
        expected = self._model.classify(body).probabilities
        # The stock handler resizes in another way, so it is close rather than equal.
        if any(abs(given[label] - expected[label]) > 0.25 for label in expected):
            raise RuntimeError(f"{path} answered {given}, not {expected}.")
