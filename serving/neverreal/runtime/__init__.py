"""Running a model folder's networks, with ONNX Runtime or TorchScript, on the CPU or a GPU."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from neverreal.bundle import Bundle, damaged
from neverreal.errors import NeverrealError
from neverreal.manifest import Manifest

Runtime = Literal["onnx", "torchscript"]
Device = Literal["auto", "cpu", "cuda"]


class Networks(Protocol):
    """Runs the networks whose signatures `manifest.py` gives. Safe to call from many threads."""

    device: str  # the one in use: cpu or cuda
    streams: int  # how many calls at once keep the device busy

    def run(self, name: str, *inputs: NDArray) -> NDArray: ...


def open_networks(bundle: Bundle, runtime: Runtime, device: Device, gpu: int = 0) -> Networks:
    if device not in ("auto", "cpu", "cuda"):
        raise NeverrealError(f"There is no device {device!r}; choose auto, cpu or cuda.")
    networks: Networks
    if runtime == "onnx":
        from neverreal.runtime.onnx import OnnxNetworks

        networks = OnnxNetworks(bundle, device, gpu)
    elif runtime == "torchscript":
        from neverreal.runtime.torchscript import TorchScriptNetworks

        networks = TorchScriptNetworks(bundle, device, gpu)
    else:
        raise NeverrealError(f"There is no runtime {runtime!r}; choose onnx or torchscript.")
    try:
        warm_up(bundle, networks)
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


def warm_up(bundle: Bundle, networks: Networks) -> None:
    """Runs every network once, and checks that each fits the manifest."""
    manifest = bundle.manifest
    for name in bundle.network_names:
        shape = networks.run(name, *blank_inputs(manifest, name)).shape
        if name == "generator":
            if shape != (1, manifest.image_size, manifest.image_size, 3):
                raise damaged(
                    bundle.folder, "its generator and manifest disagree on the image size"
                )
        else:
            card = manifest.classifiers[name.removeprefix("classifier-")]
            if shape != (1, len(manifest.classes) + (card.familiar_below is not None)):
                raise damaged(bundle.folder, f"{name} and the manifest disagree on the classes")


def blank_inputs(manifest: Manifest, network: str) -> tuple[NDArray, ...]:
    """One row that a network takes."""
    if network == "generator":
        return np.zeros((1, manifest.noise_size), np.float32), np.zeros(1, np.int64)
    side = manifest.input_size(network.removeprefix("classifier-"))
    return (np.zeros((1, side, side, 3), np.uint8),)
