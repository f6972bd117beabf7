"""Choosing the device, and the fastest arithmetic on it."""

import os
import platform
import re
from functools import cache
from pathlib import Path

import torch

from neverreal.errors import NeverrealError
from neverreal_training.engine.drivers import why_no_gpu


def resolve_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise NeverrealError(f"Unknown device {name!r}: use auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        why = why_no_gpu(torch.version.cuda) or "No NVIDIA GPU was found."
        raise NeverrealError(f"Cannot use {name}. {why} Use --device cpu to train without it.")
    index, count = int(number or 0), torch.cuda.device_count()
    if index >= count:
        raise NeverrealError(f"Cannot use {name}: the last GPU here is cuda:{count - 1}.")
    return torch.device("cuda", index)


def device_notes(name: str) -> tuple[str, ...]:
    """Why `auto` means the CPU, on a machine where that is a surprise."""
    if name == "auto" and not torch.cuda.is_available() and (why := why_no_gpu(torch.version.cuda)):
        return (f"Training on the CPU. {why}",)
    return ()


@cache
def uses_bf16(device: torch.device) -> bool:
    """Only where the hardware computes in bf16: emulating it is slower than fp32."""
    if "NEVERREAL_BF16" in os.environ:
        return os.environ["NEVERREAL_BF16"] == "1"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    # The cache of cast weights would go stale when an optimiser steps inside the block.
    return torch.autocast(device.type, torch.bfloat16, uses_bf16(device), cache_enabled=False)


def hardware_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    described = Path("/proc/cpuinfo")
    name = described.exists() and re.search(r"model name\s*: (.+)", described.read_text())
    return name[1] if name else platform.machine()
