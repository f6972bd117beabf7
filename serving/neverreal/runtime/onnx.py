"""The networks on ONNX Runtime."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from neverreal.bundle import Bundle, damaged
from neverreal.cores import available_cores
from neverreal.errors import NeverrealError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; telemetry is on by default

import onnxruntime

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class OnnxNetworks:
    def __init__(self, bundle: Bundle, names: Sequence[str], device: str, gpu: int) -> None:
        providers = choose_providers(device, gpu)
        self._sessions = {name: _session(bundle, name, providers) for name in names}
        self._input_names = {
            name: [each.name for each in session.get_inputs()]
            for name, session in self._sessions.items()
        }
        # A session whose CUDA libraries fail to load falls back to the CPU without an error.
        on_gpu = len(providers) > 1 and all(
            CUDA in session.get_providers() for session in self._sessions.values()
        )
        if device == "cuda" and not on_gpu:
            raise NeverrealError(
                "onnxruntime-gpu could not start CUDA. Check the driver, and that the CUDA and "
                "cuDNN versions are the ones it was built for, or use --device cpu."
            )
        self.device = "cuda" if on_gpu else "cpu"
        self.streams = 1 if on_gpu else available_cores()
        self.seconds: dict[str, float] = {}

    def run(self, name: str, *inputs: NDArray) -> NDArray:
        feed = dict(zip(self._input_names[name], inputs, strict=True))
        return self._sessions[name].run(None, feed)[0]


def choose_providers(device: str, gpu: int) -> list[Any]:
    if device == "cpu":
        return [CPU]
    if CUDA not in onnxruntime.get_available_providers():
        if device == "cuda":
            raise NeverrealError(
                "This onnxruntime has no GPU support. Install onnxruntime-gpu in its place, "
                "or use --runtime torchscript or --device cpu."
            )
        return [CPU]
    onnxruntime.preload_dlls()  # finds CUDA and cuDNN that were installed with pip
    options = {
        "device_id": gpu,
        "use_tf32": 0,  # TF32 moves pixels by more than one level from the CPU's
        "cudnn_conv_algo_search": "HEURISTIC",  # the default searches again for each batch size
    }
    return [(CUDA, options), CPU]


def _session(bundle: Bundle, name: str, providers: list[Any]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Callers bring one thread a core. The runtime's own pool would spin beside them.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # its errors arrive as exceptions too
    content = bundle.read(f"{name}.onnx")
    try:
        session = onnxruntime.InferenceSession(content, options, providers)
    except Exception as error:  # its errors share no narrower base
        cause = " ".join(str(error).split())[-200:]
        raise damaged(bundle.folder, f"{name}.onnx does not load ({cause})") from error
    session.disable_fallback()  # or a failed GPU call would move the session to the CPU
    return session
