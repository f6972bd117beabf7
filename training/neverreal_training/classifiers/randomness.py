"""Random draws and the colour and pose changes made from them, a whole batch at a time.

Nothing here reads a value back or copies one to the device, so a step can be a CUDA graph.
"""

import math

import torch
from torch import Tensor


class BatchRandom:
    """Draws of one shape, with a trailing (1, 1) each so that they broadcast over an image."""

    def __init__(self, device: torch.device, *shape: int) -> None:
        self.device, self.shape = device, (*shape, 1, 1)

    def uniform(self, low: float, high: float) -> Tensor:
        return torch.empty(self.shape, device=self.device).uniform_(low, high)

    def factor(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self, spread: float) -> Tensor:
        return torch.empty(self.shape, device=self.device).normal_(0, spread)

    def chance(self, probability: float) -> Tensor:
        return (self.uniform(0, 1) < probability).float()

    def sign(self) -> Tensor:
        return self.chance(0.5) * 2 - 1


def coordinates(size: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Pixel centres across and down, in [-1, 1]."""
    axis = (torch.arange(size, device=device) * 2 + 1) / size - 1
    return axis[None, :], axis[:, None]


def turned(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return cos * x + sin * y, cos * y - sin * x


def saturated(colours: Tensor, amount: Tensor) -> Tensor:
    return torch.lerp(colours.mean(-3, keepdim=True), colours, amount)
