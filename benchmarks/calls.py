"""How long the Python API and the light routes take: `python -m benchmarks.calls`."""

import statistics
import timeit
from functools import partial

from torch.utils.data import DataLoader

import neverreal
from benchmarks.record import record
from benchmarks.serving.races import embedded
from benchmarks.serving.uploads import photograph
from neverreal_training import Fakes

ROUTES = ("/healthz", "/readyz", "/model", "/metrics", "/openapi.json", "/")


def measure(name, call, rounds=5):
    record(
        name,
        1e3 * statistics.median(timeit.repeat(call, number=1, repeat=rounds)),
        None,
        "ms",
        False,
    )


if __name__ == "__main__":
    model = neverreal.load(device="cpu")
    label, uploads = model.classes[0], [photograph(model, seed) for seed in range(100, 150)]
    measure("python_load", partial(neverreal.load, device="cpu"))
    measure("python_generate_1", partial(model.generate, label), 100)
    measure("python_generate_1000", partial(model.generate, label, 1000))
    measure("python_classify_1", partial(model.classify, uploads[0]), 100)
    measure("python_classify_1000", partial(model.classify_many, uploads * 20))
    measure("python_fakes_3000", lambda: list(DataLoader(Fakes(model, 1000), 32, shuffle=True)), 3)
    with embedded(model.bundle) as server:
        for route in ROUTES:
            measure(f"route_{route}", partial(server.request, route), 50)
