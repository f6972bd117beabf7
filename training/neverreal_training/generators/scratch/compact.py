"""The small generator and encoder of the `fast` and `best` recipes."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from neverreal_training.generators.layers import (
    ConditionalBatchNorm,
    Stem,
    ToRgb,
    doubling,
    doublings,
    halvings,
    widths_for,
)


class CompactGenerator(nn.Module):
    def __init__(
        self, latent_size: int, widths: tuple[int, ...], class_count: int, size: int
    ) -> None:
        super().__init__()
        widths = widths_for(widths, doublings(size))
        self.stem = Stem(latent_size + class_count, widths[0], bias=False)
        self.convs = nn.ModuleList(doubling(a, b) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(ConditionalBatchNorm(w, class_count) for w in widths)
        self.to_rgb = ToRgb(widths[-1])

    def forward(self, latents: Tensor, classes: Tensor) -> Tensor:
        features = self.stem(torch.cat([latents, classes], 1))
        features = self.norms[0](features, classes).relu_()
        for conv, norm in zip(self.convs, self.norms[1:], strict=True):
            features = norm(conv(features), classes).relu_()
        return self.to_rgb(features)


class Encoder(nn.Module):
    """The mean and log variance of an image's code, from a 32×32 thumbnail."""

    def __init__(self, latent_size: int, widths: tuple[int, ...], size: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.AvgPool2d(size // 32), halvings(widths), nn.Flatten())
        self.head = nn.Linear(widths[-1] * 16, 2 * latent_size)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.head(self.body(images)).float().chunk(2, 1)
        return mean, log_variance - 4  # codes start informative
