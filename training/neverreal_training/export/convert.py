"""A PyTorch module as ONNX and TorchScript files, each checked against the module."""

import io
import warnings
import zipfile

import numpy as np
import torch
from torch import Tensor, nn

from neverreal.errors import NeverrealError
from neverreal.runtime.onnx import onnxruntime

# Two computations in int8 round differently, so this only catches a graph that is broken.
_INT8_TOLERANCE = 0.3


def convert(
    name: str,
    module: nn.Module,
    inputs: dict[str, Tensor],
    output: str,
    tolerance: float,
    rounded: nn.Module | None = None,
) -> dict[str, bytes]:
    """File names and contents. They are traced on two rows and checked on all of `inputs`.

    `rounded` is the module in int8, which the ONNX file then holds.
    """
    example = tuple(tensor[:2] for tensor in inputs.values())
    # torch warns that tracing is deprecated; TorchServe's models are made of it all the same.
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        onnx_file = _as_onnx(rounded or module, example, list(inputs), output)
        script_file = _as_torchscript(module, example)
        expected = module(*inputs.values()).numpy().astype(np.float64)
        from_script = torch.jit.load(io.BytesIO(script_file))(*inputs.values()).numpy()
    feed = {key: tensor.numpy() for key, tensor in inputs.items()}
    (from_onnx,) = onnx_session(onnx_file).run(None, feed)

    for kind, actual, allowed in (
        ("ONNX", from_onnx, _INT8_TOLERANCE if rounded else tolerance),
        ("TorchScript", from_script, tolerance),
    ):
        gap = np.abs(actual - expected).max()
        if not gap <= allowed:
            raise NeverrealError(
                f"Exported as {kind}, {name} differs from its PyTorch original by {gap:.3g}, "
                "so no model was written. Install the versions in constraints.txt."
            )
    return {f"{name}.onnx": onnx_file, f"{name}.pt": script_file}


def onnx_session(content: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()  # the job's own, not every core
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def _as_onnx(
    module: nn.Module, example: tuple[Tensor, ...], inputs: list[str], output: str
) -> bytes:
    file = io.BytesIO()
    # The tracing exporter is seven times quicker than the default one and records no source paths.
    torch.onnx.export(
        module,
        example,
        file,  # type: ignore[arg-type]
        dynamo=False,
        opset_version=17,
        input_names=inputs,
        output_names=[output],
        dynamic_axes={key: {0: "batch"} for key in (*inputs, output)},
    )
    return file.getvalue()


def _as_torchscript(module: nn.Module, example: tuple[Tensor, ...]) -> bytes:
    traced, stripped = io.BytesIO(), io.BytesIO()
    torch.jit.save(torch.jit.trace(module, example, check_trace=False), traced)
    with zipfile.ZipFile(traced) as source, zipfile.ZipFile(stripped, "w") as target:
        for entry in source.namelist():
            if not entry.endswith(".debug_pkl"):  # these hold the paths of our source files
                target.writestr(zipfile.ZipInfo(entry), source.read(entry))
    return stripped.getvalue()
