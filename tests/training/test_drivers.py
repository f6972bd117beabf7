"""Why a GPU goes unused, with stand-ins for the PCI bus and for nvidia-smi."""

import pytest

from neverreal.errors import NeverrealError
from neverreal_training.engine import devices, drivers

HEADER = "echo '| NVIDIA-SMI 550.54.14   Driver Version: 550.54.14   CUDA Version: {} |'"
BROKEN = "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(device=("0x10de", "0x030200"), smi=None, contained=False, visible=None):
        (tmp_path / "0000:01:00.0").mkdir()
        for name, value in zip(("vendor", "class"), device, strict=True):
            (tmp_path / "0000:01:00.0" / name).write_text(f"{value}\n")
        if smi:
            (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{smi}\n")
            (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(drivers, "_PCI_DEVICES", tmp_path)
        monkeypatch.setattr(drivers, "_CONTAINER_MARKS", [tmp_path] * contained)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return make


@pytest.mark.parametrize("device", [("0x8086", "0x030000"), ("0x10de", "0x020000")])
def test_nothing_is_said_without_an_nvidia_gpu(machine, device):
    machine(device, smi=BROKEN)
    assert drivers.why_no_gpu(None) is None


@pytest.mark.parametrize(
    ("state", "torch_cuda", "cause"),
    [
        ({}, "13.0", "no driver answers"),
        ({"smi": BROKEN}, "13.0", "no driver answers"),
        ({"contained": True}, None, "make grid GPU=1"),
        ({"smi": HEADER.format("12.4")}, None, "make setup TORCH=auto"),
        ({"smi": HEADER.format("12.4")}, "13.0", "needs CUDA 13, and the driver has CUDA 12.4"),
        ({"smi": HEADER.format("12.4")}, "12.6", "CUDA does not start"),
        ({"smi": HEADER.format("13.0"), "visible": ""}, "13.0", "CUDA_VISIBLE_DEVICES= hides it"),
        ({"smi": HEADER.format("13.0"), "visible": "3"}, "13.0", "=3 names none that works"),
        # Under WSL the bus shows Microsoft's device.
        ({"device": ("0x1414", "0x030200"), "smi": HEADER.format("13.0")}, None, "without CUDA"),
    ],
)
def test_the_cause_is_named(machine, state, torch_cuda, cause):
    machine(**state)
    assert cause in drivers.why_no_gpu(torch_cuda)


def test_training_says_it_only_where_a_gpu_was_expected(machine, monkeypatch):
    machine()
    monkeypatch.setattr(devices.torch.cuda, "is_available", lambda: False)
    (note,) = devices.device_notes("auto")
    assert note.startswith("Training on the CPU. This machine has an NVIDIA GPU, but no driver")
    assert not devices.device_notes("cpu")
    with pytest.raises(NeverrealError, match="no driver answers"):
        devices.resolve_device("cuda")
