"""Other ways to serve the same networks, each with one single-threaded worker a core."""

import contextlib
import functools
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.serving.running import Server, started, wait_for
from neverreal.bundle import MANIFEST, Bundle
from neverreal.cores import available_cores
from neverreal.torchserve.archives import pack_folder, write_archive
from neverreal.torchserve.process import QUIET_AND_SMALL, TorchServe, free_port

_HERE = Path(__file__).parent


@contextlib.contextmanager
def stock_torchserve(bundle: Bundle, route: str) -> Iterator[Server]:
    """As TorchServe's examples do it: TorchScript, torchvision, and default settings."""
    network = (
        "generator" if route == "generate" else f"classifier-{bundle.manifest.default_classifier}"
    )
    with tempfile.TemporaryDirectory() as folder:
        content = Path(folder, "store", "content")
        content.mkdir(parents=True)
        shutil.copy(_HERE / "stock_handler.py", content)
        shutil.copy(bundle.folder / MANIFEST, content / "card.json")
        shutil.copy(bundle.folder / f"{network}.pt", content / "model.pt")
        pack_folder(content, route, f"stock_handler:{route}", {"batchSize": 1})
        shutil.rmtree(content)
        with own_torchserve(Path(folder), available_cores(), {"number_of_gpu": 0}) as server:
            yield server


@contextlib.contextmanager
def tuned_torchserve(bundle: Bundle, route: str) -> Iterator[Server]:
    """What `neverreal export` writes (batches, ONNX Runtime, our decoder), without logs or keys."""
    settings = {**QUIET_AND_SMALL, "disable_token_authorization": "true"}
    with tempfile.TemporaryDirectory() as folder:
        write_archive(bundle, route, Path(folder, "store"), "onnx", "cpu")
        with own_torchserve(Path(folder), available_cores(), settings) as server:
            yield server


@contextlib.contextmanager
def own_torchserve(folder: Path, workers: int, settings: Mapping[str, object]) -> Iterator[Server]:
    """A TorchServe, to be called directly, for the archives in `folder/store`."""
    torchserve = TorchServe(folder, workers, settings)
    try:
        server = Server(torchserve.port, torchserve.process)
        wait_for(lambda: server.request("/ping")[0])
        if token := torchserve.token():
            server.headers["Authorization"] = f"Bearer {token}"
        yield server
    finally:
        torchserve.stop()


@contextlib.contextmanager
def litserve(app: str, model: Path, batch: int, timeout: float, fronts: int) -> Iterator[Server]:
    port = free_port()
    command = (sys.executable, "-m", f"{__name__}.{app}", model, port, batch, timeout, fronts)
    with started([*map(str, command)], {"OMP_NUM_THREADS": "1"}) as server:

        def is_up() -> bool:
            if server.log and server.process.poll() is not None:
                raise RuntimeError(f"LitServe ended at start-up: {server.log.read_text()}")
            return server.request("/health")[0] == 200

        server.port = port
        wait_for(is_up)
        yield server


def _onnx_litserve(
    setting: tuple[int, float, int], bundle: Bundle, route: str
) -> contextlib.AbstractContextManager[Server]:
    return litserve("litserve_app", bundle.folder, *setting)


# Its best setting depends on the machine, so the fastest of these counts.
LITSERVES = tuple(
    functools.partial(_onnx_litserve, setting)
    for setting in ((8, 0.001, 1), (8, 0.005, 1), (8, 0.002, available_cores()))
)
EAGER_SETTINGS = ((1, 0.0, 1), (4, 0.005, 1))
