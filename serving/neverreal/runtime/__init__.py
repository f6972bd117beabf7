"""Running a model folder's networks, with ONNX Runtime or TorchScript, on the CPU or a GPU."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from neverreal.bundle import Bundle, damaged
from neverreal.errors import NeverrealError

Runtime = Literal["onnx", "torchscript"]
Device = Literal["auto", "cpu", "cuda"]


class Networks(Protocol):
    """Runs the networks whose signatures `manifest.py` gives. Safe to call from many threads."""

    device: str  # the one in use: cpu or cuda
    streams: int  # how many calls at once keep the device busy

    def run(self, name: str, *inputs: NDArray) -> NDArray: ...


def open_networks(bundle: Bundle, runtime: Runtime, device: Device, card: int = 0) -> Networks:
    if device not in ("auto", "cpu", "cuda"):
        raise NeverrealError(f"There is no device {device!r}; choose auto, cpu or cuda.")
    networks: Networks
    if runtime == "onnx":
        from neverreal.runtime.onnx import OnnxNetworks

        networks = OnnxNetworks(bundle, device, card)
    elif runtime == "torchscript":
        from neverreal.runtime.torchscript import TorchScriptNetworks

        networks = TorchScriptNetworks(bundle, device, card)
    else:
        raise NeverrealError(f"There is no runtime {runtime!r}; choose onnx or torchscript.")
    try:
        rehearse(bundle, networks)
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


def rehearse(bundle: Bundle, networks: Networks) -> None:
    """Runs every network once, and checks that each fits the manifest."""
    manifest = bundle.manifest
    noise = np.zeros((1, manifest.noise_size), np.float32)
    image = networks.run("generator", noise, np.zeros(1, np.int64))
    if image.shape != (1, manifest.image_size, manifest.image_size, 3):
        raise damaged(bundle.folder, "its generator and manifest disagree on the image size")
    for arm, card in manifest.classifiers.items():
        name, columns = (
            f"classifier-{arm}",
            len(manifest.classes) + (card.familiar_below is not None),
        )
        if networks.run(name, image).shape != (1, columns):
            raise damaged(bundle.folder, f"{name} and the manifest disagree on the classes")
