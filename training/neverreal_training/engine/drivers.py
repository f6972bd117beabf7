"""Why torch cannot use a GPU that the machine has."""

import os
import re
import subprocess
from pathlib import Path

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_REINSTALL = "run `make setup TORCH=auto` in a checkout, or install the torch that suits the driver"


def why_no_gpu(torch_cuda: str | None) -> str | None:
    """The cause and its fix, or None where there is no NVIDIA GPU.

    For when torch finds no GPU. `torch_cuda` is `torch.version.cuda`.
    """
    driver = _drivers_cuda()
    if driver is None and not _gpu_on_the_bus():
        return None
    contained = any(mark.exists() for mark in _CONTAINER_MARKS)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1"):
        cause = f"CUDA_VISIBLE_DEVICES={visible} hides it: unset that"
    elif driver is None and contained:
        cause = "this container was not given it: use `make grid GPU=1`, or Docker's `--gpus all`"
    elif driver is None:
        cause = "no driver answers: install NVIDIA's, and restart if `nvidia-smi` still fails"
    elif torch_cuda is None:
        fix = "use the image that GPU=1 builds" if contained else _REINSTALL
        cause = f"this torch was built without CUDA, and the driver has CUDA {driver}: {fix}"
    elif _major(driver) < _major(torch_cuda):
        cause = (
            f"this torch needs CUDA {_major(torch_cuda)}, and the driver has CUDA {driver}: "
            f"upgrade the driver, or {_REINSTALL}"
        )
    elif visible is not None:
        cause = f"CUDA_VISIBLE_DEVICES={visible} names none that works: see `nvidia-smi -L`"
    else:
        cause = 'CUDA does not start: `python -c "import torch; torch.cuda.init()"` says why'
    return f"This machine has an NVIDIA GPU, but {cause}."


def _drivers_cuda() -> str | None:
    try:
        done = subprocess.run(["nvidia-smi"], capture_output=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    version = re.search(rb"CUDA (?:UMD )?Version\s*:\s*(\d+\.\d+)", done.stdout)
    return version[1].decode() if version else None


def _gpu_on_the_bus() -> bool:
    """NVIDIA's vendor number, and the class of display controllers."""
    return any(
        vendor.read_text().startswith("0x10de")
        and vendor.with_name("class").read_text().startswith("0x03")
        for vendor in _PCI_DEVICES.glob("*/vendor")
    )


def _major(version: str) -> int:
    return int(version.partition(".")[0])
