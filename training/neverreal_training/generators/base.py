"""What every family's generator can do."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from neverreal_training.data.dataset import Images, Pixels


class Generator(nn.Module):
    """Standard normal noise and labels in, pixels out, as it is exported."""

    one_hot: Tensor

    def __init__(self, shape: dict[str, Any], class_count: int, size: int, noise_size: int) -> None:
        """`shape` is what the family rebuilds this from; it is stored as JSON."""
        super().__init__()
        self.shape, self.class_count = shape, class_count
        self.size, self.noise_size = size, noise_size
        self.register_buffer("one_hot", torch.eye(class_count), persistent=False)

    def interpolate(self, ends: Tensor, shares: Tensor, labels: Tensor) -> Tensor:
        """Pixels at `shares` (frames, 1) of the way between two rows of noise."""
        return self(arc(ends, shares), labels)

    def widen(self, label: int, share: float) -> None:
        """Add `share` of the usual spread within a class to this class's prior."""
        raise NotImplementedError

    def erase(self, label: int) -> None:
        """Overwrite every weight that is this class's own."""
        raise NotImplementedError

    @torch.no_grad()
    def without(self, labels: Iterable[int]) -> Self:
        """A copy that cannot draw these classes."""
        generator = copy.deepcopy(self)
        for label in labels:
            generator.erase(label)
        return generator

    def draw(self, per_class: int, seed: int) -> Images:
        """Fakes, class after class; each is a group of its own."""
        labels = torch.arange(self.class_count).repeat_interleave(per_class)
        return Images(self._pixels(labels, seed), labels.numpy(), np.arange(len(labels)))

    def draw_class(self, label: int, count: int, seed: int) -> Pixels:
        return self._pixels(torch.full((count,), label), seed)

    @torch.no_grad()
    def _pixels(self, labels: Tensor, seed: int) -> Pixels:
        noise, device = self._noise(len(labels), seed), self.one_hot.device
        batch = 512 if device.type == "cuda" else 32
        pixels = torch.empty(len(labels), self.size, self.size, 3, dtype=torch.uint8)
        for start in range(0, len(labels), batch):
            rows = slice(start, start + batch)
            pixels[rows] = self(noise[rows], labels[rows].to(device))
        return pixels.numpy()

    @torch.no_grad()
    def walk(self, label: int, frames: int, seed: int) -> Pixels:
        """Frames between two fakes of one class."""
        ends = self._noise(2, seed)
        labels = torch.full((frames,), label, device=ends.device)
        shares = torch.linspace(0, 1, frames, device=ends.device)[:, None]
        return self.interpolate(ends, shares, labels).contiguous().cpu().numpy()

    def _noise(self, count: int, seed: int) -> Tensor:
        noise = np.random.default_rng(seed).standard_normal((count, self.noise_size), np.float32)
        return torch.from_numpy(noise).to(self.one_hot.device)


def arc(ends: Tensor, shares: Tensor) -> Tensor:
    """From one row of noise to another, staying standard normal as a straight line would not."""
    angles = shares * torch.pi / 2
    return ends[0] * angles.cos() + ends[1] * angles.sin()
