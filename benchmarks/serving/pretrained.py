"""The `pretrained` classifier against its backbone in eager PyTorch behind LitServe.

`python -m benchmarks.serving.pretrained` only trains the model, which the race then finds ready.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np

from benchmarks.record import RESULTS
from benchmarks.serving import load, rivals
from benchmarks.serving.races import embedded, record_race
from benchmarks.serving.running import Server
from benchmarks.serving.uploads import photograph
from neverreal import Model
from neverreal import load as load_model
from neverreal.bundle import open_bundle
from neverreal.files import write_atomically
from neverreal_training.engine.hub import DINOV2
from neverreal_training.workflows.model import run_training
from neverreal_training.workflows.options import Options

NAME = "pretrained_vs_eager_litserve"
_FOLDER = RESULTS.with_name("bench-pretrained")
_PROBE, _ACCURACIES = _FOLDER / "probe.npz", _FOLDER / "accuracies.json"
_SEEDS = {"train": range(1000, 1060), "test": range(2000, 2201)}  # one image is half a point
_PATH = "/classify?classifier=pretrained"


def race(shipped: Model, workload: load.Workload, seconds: int) -> None:
    folder, accuracies = prepare()
    seconds *= 2  # the rival answers only a few dozen in a usual round
    with embedded(open_bundle(folder)) as server, ThreadPoolExecutor(1) as pool:
        ours = _measure(server, _PATH, workload, seconds)
        slow = pool.submit(load.run, server, _PATH, workload, load.CONNECTIONS, seconds // 2 + 1)
        small = asdict(load.run(server, "/classify?classifier=real", workload, 1, seconds // 2))
        slow.result()
    del small["cpu_ms_per_request"]  # it includes the slow requests' work
    settings = []
    for setting in rivals.EAGER_SETTINGS:
        with rivals.litserve("eager_app", _PROBE, *setting) as server:
            settings.append(_measure(server, "/classify", workload, seconds))
    record_race(NAME, workload, ours, settings, backbone=DINOV2, small_caller=small, **accuracies)


def _measure(
    server: Server, path: str, workload: load.Workload, seconds: int
) -> dict[int, load.Run]:
    """One round: nearly all of the time is matrix products, whose rate hardly varies."""
    load.run(server, path, workload, load.CONNECTIONS, seconds // 2)
    return {
        load.CONNECTIONS: load.run(server, path, workload, load.CONNECTIONS, seconds),
        1: load.run(server, path, workload, 1, seconds // 2),
    }


def prepare() -> tuple[Path, dict[str, float]]:
    """A model of drawn photographs, and the accuracies of both sides. Finished work is kept."""
    shipped, data = load_model(device="cpu"), _FOLDER / "photographs"
    for split, seeds in _SEEDS.items():
        for seed in seeds:
            label = shipped.classes[seed % len(shipped.classes)]
            if not (file := data / split / label / f"{seed}.jpg").exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, photograph(shipped, seed), durable=False)
    # Named by hand, the backbone is used whole even in the smallest recipe.
    options = Options(data, _FOLDER / "run", recipe="smoke", network=DINOV2, pretrained=True)
    folder = run_training(options, first_only=True)
    digest = open_bundle(folder).manifest.files["classifier-pretrained.onnx"]
    if not _ACCURACIES.exists() or digest not in _ACCURACIES.read_text():
        write_atomically(_ACCURACIES, json.dumps({digest: _accuracies(folder, data)}).encode())
    return folder, json.loads(_ACCURACIES.read_text())[digest]


def _accuracies(folder: Path, data: Path) -> dict[str, float]:
    """Fits the rival's probe, and scores it and ours on the test images."""
    from sklearn.linear_model import LogisticRegression

    from benchmarks.serving.rivals.eager_app import features
    from neverreal_training.engine.backbones import TimmNetwork

    model = load_model(folder, device="cpu")
    side = model.manifest.input_size("pretrained")
    backbone = TimmNetwork(DINOV2, True, 0, side).eval()

    def described(files: list[Path]) -> tuple[np.ndarray, list[str]]:
        rows = [features(backbone, np.array([model.prepare(f, "pretrained")]))[0] for f in files]
        return np.array(rows), [file.parent.name for file in files]

    train, test = (sorted(data.glob(f"{split}/*/*.jpg")) for split in _SEEDS)
    probe = LogisticRegression(max_iter=1000).fit(*described(train))
    head = {"weights": probe.coef_.T, "bias": probe.intercept_, "classes": probe.classes_}
    np.savez(_PROBE, backbone=DINOV2, side=side, **head)

    def accuracy(ours: Model) -> float:
        answers = zip(ours.classify_many(test, "pretrained"), test, strict=True)
        return float(np.mean([answer.label == file.parent.name for answer, file in answers]))

    return {
        "ours_accuracy": accuracy(model),
        "ours_accuracy_in_float32": accuracy(load_model(folder, "torchscript", "cpu")),
        "rival_accuracy": float(probe.score(*described(test))),
    }


if __name__ == "__main__":
    print(*prepare())
