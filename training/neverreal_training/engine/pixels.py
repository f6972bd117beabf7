"""Between bytes and the tensors that networks take."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.data.dataset import Pixels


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
