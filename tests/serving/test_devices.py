"""The choice of runtime and device. The tests that need a GPU skip without one."""

import numpy as np
import pytest

import neverreal
from neverreal import NeverrealError
from neverreal.runtime import onnx
from neverreal.runtime.onnx import CPU, CUDA, choose_providers, onnxruntime

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|not in available provider)")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def pretend_providers(monkeypatch, *providers):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(providers))
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)


def assert_agrees(other, model):
    for label in model.classes:
        pixels = model.generate(label, 20, seed=3)
        assert np.abs(other.generate(label, 20, seed=3) - pixels.astype(int)).max() <= 1
    for arm in model.manifest.classifiers:
        expected = model.classify(pixels[0], arm).probabilities
        assert other.classify(pixels[0], arm).probabilities == pytest.approx(expected, abs=1e-4)


def test_torchscript_agrees_with_onnx(torch, model):
    assert_agrees(neverreal.load(runtime="torchscript", device="cpu"), model)


def test_providers_without_gpu_support(monkeypatch):
    pretend_providers(monkeypatch, CPU)
    assert choose_providers("auto", 0) == choose_providers("cpu", 0) == [CPU]
    with pytest.raises(NeverrealError, match="Install onnxruntime-gpu"):
        neverreal.load(device="cuda")


def test_providers_with_gpu_support(monkeypatch):
    pretend_providers(monkeypatch, "TensorrtExecutionProvider", CUDA, CPU)
    assert choose_providers("cpu", 0) == [CPU]
    for device in ("auto", "cuda"):
        (name, options), last = choose_providers(device, 1)
        assert (name, options["use_tf32"], options["device_id"], last) == (CUDA, 0, 1, CPU)


def test_a_quiet_fall_back_is_an_error_only_when_the_gpu_was_asked_for(monkeypatch):
    monkeypatch.setattr(onnx, "choose_providers", lambda *_: [CPU])
    assert neverreal.load(device="auto").device == "cpu"
    with pytest.raises(NeverrealError, match="could not start CUDA"):
        neverreal.load(device="cuda")


def test_torchscript_choice_of_device(torch, monkeypatch):
    from neverreal.runtime.torchscript import choose_device

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert [str(choose_device(name, 1)) for name in ("auto", "cuda", "cpu")] == [
        *("cuda:1", "cuda:1", "cpu")
    ]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto", 0).type == "cpu"
    with pytest.raises(NeverrealError, match="no usable GPU"):
        neverreal.load(runtime="torchscript", device="cuda")


def test_tf32_is_off_in_traces_and_switches_and_then_restored(torch):
    from neverreal.runtime.torchscript import _full_precision, forbid_tf32

    traced = torch.jit.freeze(
        torch.jit.trace(torch.nn.Conv2d(1, 1, 1).eval(), torch.ones(1, 1, 2, 2))
    )
    (convolution,) = traced.graph.findAllNodes("aten::_convolution")
    assert "allow_tf32" in convolution.schema().split(",")[-1]
    forbid_tf32(traced.graph)
    assert list(convolution.inputs())[-1].toIValue() is False
    before = torch.backends.cudnn.conv.fp32_precision
    with _full_precision():
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.conv.fp32_precision == before


@pytest.mark.parametrize("runtime", ["onnx", "torchscript"])
def test_the_gpu_agrees_with_the_cpu(torch, model, runtime):
    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    if runtime == "onnx" and CUDA not in onnxruntime.get_available_providers():
        pytest.skip("no onnxruntime-gpu")
    on_gpu = neverreal.load(runtime=runtime, device="cuda")
    assert on_gpu.device == "cuda"
    assert_agrees(on_gpu, model)
    bulk = on_gpu.generate("apple", 1500, seed=1)
    assert np.abs(bulk - model.generate("apple", 1500, seed=1).astype(int)).max() <= 1
