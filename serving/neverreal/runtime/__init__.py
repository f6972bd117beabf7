"""Running a model folder's networks, with ONNX Runtime or TorchScript, on the CPU or a GPU."""

import math
import time
from collections.abc import Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from neverreal.bundle import Bundle, damaged
from neverreal.errors import NeverrealError

Runtime = Literal["onnx", "torchscript"]
Device = Literal["auto", "cpu", "cuda"]

QUICK_SECONDS = 0.002  # work that takes longer than this holds up whoever waits behind it
_TIMINGS = 3


class Networks(Protocol):
    """Runs the networks whose signatures `manifest.py` gives. Safe to call from many threads."""

    device: str  # the one in use: cpu or cuda
    streams: int  # how many calls at once keep the device busy
    seconds: dict[str, float]  # what one image takes, by network; `open_networks` measures it

    def run(self, name: str, *inputs: NDArray) -> NDArray: ...


def open_networks(
    bundle: Bundle,
    runtime: Runtime,
    device: Device,
    gpu: int = 0,
    names: Sequence[str] | None = None,
) -> Networks:
    """Opens, checks and times the named networks, or all."""
    if device not in ("auto", "cpu", "cuda"):
        raise NeverrealError(f"There is no device {device!r}; choose auto, cpu or cuda.")
    names = bundle.network_names if names is None else names
    networks: Networks
    if runtime == "onnx":
        from neverreal.runtime.onnx import OnnxNetworks

        networks = OnnxNetworks(bundle, names, device, gpu)
    elif runtime == "torchscript":
        from neverreal.runtime.torchscript import TorchScriptNetworks

        networks = TorchScriptNetworks(bundle, names, device, gpu)
    else:
        raise NeverrealError(f"There is no runtime {runtime!r}; choose onnx or torchscript.")
    try:
        networks.seconds = {name: _warm_up(bundle, networks, name) for name in names}
    except NeverrealError:
        raise
    except Exception as error:  # the runtimes' errors share no narrower base
        cause = " ".join(str(error).split())[-200:]
        if networks.device == "cuda":
            raise NeverrealError(
                f"The GPU cannot run this model ({cause}). Use --device cpu."
            ) from error
        raise damaged(bundle.folder, f"its networks do not run ({cause})") from error
    return networks


def probe(bundle: Bundle, networks: Networks) -> None:
    """A real prediction from every network."""
    for name in bundle.network_names:
        _check(bundle, networks, name)


def _warm_up(bundle: Bundle, networks: Networks, name: str) -> float:
    """The seconds that one image takes. A first call, or a busy machine, only ever adds to it."""
    seconds = math.inf
    for _ in range(_TIMINGS):
        started = time.perf_counter()
        _check(bundle, networks, name)
        seconds = min(seconds, time.perf_counter() - started)
        if seconds < QUICK_SECONDS / 4:
            break
    return seconds


def _check(bundle: Bundle, networks: Networks, name: str) -> None:
    """Runs a network on one blank row, and checks that its answer fits the manifest."""
    manifest = bundle.manifest
    if name == "generator":
        noise = np.zeros((1, manifest.noise_size), np.float32)
        image = networks.run(name, noise, np.zeros(1, np.int64))
        if image.shape != (1, manifest.image_size, manifest.image_size, 3):
            raise damaged(bundle.folder, "its generator and manifest disagree on the image size")
        return
    classifier = name.removeprefix("classifier-")
    side, card = manifest.input_size(classifier), manifest.classifiers[classifier]
    row = networks.run(name, np.zeros((1, side, side, 3), np.uint8))
    if row.shape != (1, len(manifest.classes) + (card.familiar_below is not None)):
        raise damaged(bundle.folder, f"{name} and the manifest disagree on the classes")
