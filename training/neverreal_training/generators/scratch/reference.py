"""The original study's generator and critic.

Upsampling then a 3×3 convolution, and a 3×3 convolution then pooling, are each computed as one
4×4 stride-2 convolution of the same weights: the same function for 2.25 times fewer products.
The latter is also a 2×2 mean then a 3×3 stride-2 convolution, for 4 times fewer and one more pass.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.generators.layers import (
    ConditionalBatchNorm,
    Critic,
    ProjectionHead,
    Stem,
    doublings,
    widths_for,
)


def _pooled(grids: Tensor) -> Tensor:
    """The mean of each grid's four placements in one that is a row and a column larger."""
    return F.avg_pool2d(grids, 2, stride=1, padding=1)


class UpsampleConv(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        kernel = 4 * _pooled(self.weight).flip(2, 3).transpose(0, 1)
        return F.conv_transpose2d(features, kernel, self.bias, 2, 1)


class ConvPool(nn.Conv2d):
    def forward(self, features: Tensor) -> Tensor:
        if features.dtype == torch.bfloat16:  # products are so cheap that the pass would not pay
            return F.conv2d(features, _pooled(self.weight), self.bias, 2, 1)
        return F.conv2d(_pooled(features), self.weight, self.bias, 2, 0)


class ReferenceGenerator(nn.Module):
    def __init__(
        self, latent_size: int, widths: tuple[int, ...], class_count: int, size: int
    ) -> None:
        super().__init__()
        widths = widths_for(widths, doublings(size) + 1)
        self.stem = Stem(latent_size, widths[0], bias=True)
        self.convs = nn.ModuleList(UpsampleConv(a, b, 3, padding=1) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(ConditionalBatchNorm(w, class_count) for w in widths[1:])
        self.to_rgb = nn.Conv2d(widths[-1], 3, 3, padding=1)

    def forward(self, latents: Tensor, classes: Tensor) -> Tensor:
        features = self.stem(latents)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            features = norm(conv(features), classes).relu_()
        return self.to_rgb(features).float().tanh()


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, first: bool) -> None:
        super().__init__()
        self.first = first
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.conv_pool = ConvPool(outputs, outputs, 3, padding=1)
        self.shortcut = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        inner = self.conv(features if self.first else F.leaky_relu(features, 0.2))
        inner = self.conv_pool(F.leaky_relu(inner, 0.2, inplace=True))
        return inner + self.shortcut(F.avg_pool2d(features, 2))


class ReferenceCritic(Critic):
    def __init__(self, widths: tuple[int, ...], class_count: int) -> None:
        super().__init__()
        pairs = enumerate(pairwise((3, *widths)))
        self.body = nn.Sequential(*(ResidualBlock(a, b, first=i == 0) for i, (a, b) in pairs))
        self.head = ProjectionHead(widths[-1], class_count)

    def score(self, stages: list[Tensor], classes: Tensor) -> Tensor:
        return self.head(F.leaky_relu(stages[-1], 0.2), classes)
