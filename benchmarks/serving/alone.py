"""Figures of the embedded service that have no rival: start-up, memory and the largest requests."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from benchmarks.record import record
from benchmarks.serving import load
from benchmarks.serving.races import embedded
from benchmarks.serving.uploads import FORM_TYPE, as_form, photograph
from neverreal import Model
from neverreal.formats import MAX_COUNT, GenerateRequest


def start_up(model: Model, others: load.Workload, seconds: int) -> None:
    waits, megabytes = [], []
    for _ in range(3):
        started = time.perf_counter()
        with embedded(model.bundle) as server:
            waits.append(time.perf_counter() - started)
            megabytes.append(server.megabytes())
    record("serve_start_up", statistics.median(waits), None, "s", False)
    record("serve_memory_at_rest", statistics.median(megabytes), None, "MB", False)


def large_upload(model: Model, others: load.Workload, seconds: int) -> None:
    large = load.Workload(FORM_TYPE, [as_form(photograph(model, 0, 4032, 3024))])
    _time_beside_others("classify_12_megapixels", model, "/classify", large, others, seconds)


def count_at_limit(model: Model, others: load.Workload, seconds: int) -> None:
    asked = GenerateRequest(label=model.classes[0], count=MAX_COUNT, seed=0, format="zip")
    large = load.Workload("application/json", [asked.model_dump_json().encode()])
    _time_beside_others("generate_count_limit", model, "/generate", large, others, seconds)


def _time_beside_others(
    name: str, model: Model, path: str, large: load.Workload, others: load.Workload, seconds: int
) -> None:
    """Times the large request, then a small caller while large ones arrive back to back."""
    with embedded(model.bundle) as server, ThreadPoolExecutor(1) as pool:

        def call() -> float:
            started = time.perf_counter()
            status, _ = server.request(path, large.bodies[0], {"Content-Type": large.content_type})
            if status != 200:
                raise RuntimeError(f"{path} answered {status}.")
            return (time.perf_counter() - started) * 1e3

        def keep_calling() -> None:
            while not done.is_set():
                call()

        milliseconds = statistics.median(call() for _ in range(5))
        done = threading.Event()
        calling = pool.submit(keep_calling)
        try:
            meanwhile = asdict(load.run(server, "/classify", others, 1, seconds))
        finally:
            done.set()
        calling.result()
    del meanwhile["cpu_ms_per_request"]  # it includes the large requests' work
    length = len(large.bodies[0])
    record(name, milliseconds, None, "ms", False, request_bytes=length, small_caller=meanwhile)


MEASURES = {
    "serve_start_up": start_up,
    "classify_12_megapixels": large_upload,
    "generate_count_limit": count_at_limit,
}
