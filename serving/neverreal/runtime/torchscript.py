"""The networks on TorchScript. Loading one can run code, so use it for trusted models only."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from numpy.typing import NDArray

from neverreal.bundle import Bundle, damaged
from neverreal.cores import available_cores
from neverreal.errors import NeverrealError

_gpu_turn = threading.Lock()


class TorchScriptNetworks:
    def __init__(self, bundle: Bundle, names: Sequence[str], device: str, gpu: int) -> None:
        self._target = choose_device(device, gpu)
        self._modules = {name: _load(bundle, name, self._target) for name in names}
        self.device = self._target.type
        on_gpu = self.device == "cuda"
        self.streams = 1 if on_gpu else max(1, available_cores() // torch.get_num_threads())
        self.seconds: dict[str, float] = {}
        self._precision = _full_precision if on_gpu else contextlib.nullcontext

    def run(self, name: str, *inputs: NDArray) -> NDArray:
        # The optimising executor would stall to recompile for each new batch size.
        with torch.inference_mode(), torch.jit.optimized_execution(False), self._precision():
            tensors = (torch.tensor(each, device=self._target) for each in inputs)
            return self._modules[name](*tensors).contiguous().cpu().numpy()


def choose_device(device: str, gpu: int) -> torch.device:
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", gpu)
    if device == "cuda":
        raise NeverrealError(
            "PyTorch finds no usable GPU. Check the driver and that torch is a CUDA build, "
            "or use --device cpu."
        )
    return torch.device("cpu")


def _load(bundle: Bundle, name: str, target: torch.device) -> torch.jit.ScriptModule:
    content = bundle.read(f"{name}.pt")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*deprecated")
        try:
            module = torch.jit.load(io.BytesIO(content), map_location=target)
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            if target.type == "cuda":
                raise NeverrealError(f"{name}.pt does not load on the GPU ({cause}).") from error
            raise damaged(bundle.folder, f"{name}.pt does not load ({cause})") from error
        if hasattr(module, "training"):  # a frozen module has none
            module = torch.jit.freeze(module.eval())
    forbid_tf32(module.graph)
    return module


def forbid_tf32(graph: Any) -> None:
    """A trace records `allow_tf32` as each convolution's last argument, whatever is set later."""
    for node in graph.findAllNodes("aten::_convolution"):
        forbidden = graph.insertConstant(False)
        forbidden.node().moveBefore(node)
        node.replaceInput(node.inputsSize() - 1, forbidden)


@contextlib.contextmanager
def _full_precision() -> Iterator[None]:
    """TF32 moves pixels by more than one level. Its switches are global, so they are restored."""
    switches = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)  # type: ignore[attr-defined]
    with _gpu_turn:
        before = [switch.fp32_precision for switch in switches]
        for switch in switches:
            switch.fp32_precision = "ieee"
        try:
            yield
        finally:
            for switch, precision in zip(switches, before, strict=True):
                switch.fp32_precision = precision
