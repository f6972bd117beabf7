"""Choosing the device, and the fastest arithmetic on it."""

import os
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Pixels


def resolve_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise NeverrealError(f"Unknown device {name!r}: use auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        cause = "no usable GPU or driver was found" if torch.version.cuda else "torch lacks CUDA"
        raise NeverrealError(f"Cannot use {name}: {cause}. Use --device cpu to train without it.")
    index, count = int(number or 0), torch.cuda.device_count()
    if index >= count:
        raise NeverrealError(f"Cannot use {name}: the last GPU here is cuda:{count - 1}.")
    return torch.device("cuda", index)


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


def on_device(pixels: Pixels, device: torch.device) -> Tensor:
    # Copied only if read-only, as arrays are that come from another process.
    return torch.from_numpy(np.require(pixels, requirements=["C", "W"])).to(device)


def to_signed(pixels: Tensor) -> Tensor:
    """Bytes (N, H, W, 3) as channels-last images (N, 3, H, W) in [-1, 1]."""
    return pixels.permute(0, 3, 1, 2).float() / 127.5 - 1


def shrunk(pixels: Pixels, side: int, device: torch.device | None = None) -> Tensor:
    """Each picture averaged down to `side` pixels square, as a row in [-1, 1]."""
    starts = range(0, len(pixels), 128)
    batches = (torch.tensor(pixels[start : start + 128], device=device) for start in starts)
    return torch.cat([F.adaptive_avg_pool2d(to_signed(b), side).flatten(1) for b in batches])


def to_pixels(images: Tensor) -> Tensor:
    return (images * 127.5 + 128).clamp(0, 255).to(torch.uint8).permute(0, 2, 3, 1)
