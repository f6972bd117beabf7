"""Drawing batches from images that live on the device as one tensor."""

import numpy as np
import torch
from torch import Tensor

from neverreal_training.data.dataset import Images
from neverreal_training.engine.pixels import on_device, to_signed


class ClassBalancedPool:
    """Draws every class equally often, so that a small class is not starved of steps."""

    def __init__(self, images: Images, device: torch.device) -> None:
        self.pixels = on_device(images.pixels, device)
        self.labels = torch.tensor(images.labels, device=device)
        counts = np.unique(images.labels, return_counts=True)[1]
        self._by_class = self.labels.argsort(stable=True)
        self._counts = torch.tensor(counts, device=device)
        self._starts = self._counts.cumsum(0) - self._counts

    def pick(self, count: int, each: int = 1) -> Tensor:
        """Indices (count, each); a row's images are of one class."""
        device = self.labels.device
        classes = torch.randint(len(self._counts), (count, 1), device=device)
        offsets = torch.randint(2**31, (count, each), device=device) % self._counts[classes]
        return self._by_class[self._starts[classes] + offsets]

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        indices = self.pick(count)[:, 0]
        return to_signed(self.pixels[indices]), self.labels[indices]
