"""Pieces that several networks share. Classes arrive as one-hot rows.

Multiplying by a one-hot row is an embedding look-up whose gradient is deterministic on a GPU.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def widths_for(widths: tuple[int, ...], stages: int) -> tuple[int, ...]:
    """The recipe's widths, which are stated for 64 pixels, cut or extended to `stages`."""
    return (widths + widths[-1:] * stages)[:stages]


def doublings(size: int) -> int:
    """How many times 4×4 doubles to reach `size`."""
    return size.bit_length() - 3


def halvings(widths: tuple[int, ...]) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise((3, *widths)):
        conv = nn.Conv2d(inputs, outputs, 4, 2, 1)
        nn.init.kaiming_normal_(conv.weight, 0.2)
        layers.append(nn.Sequential(conv, nn.LeakyReLU(0.2, inplace=True)))
    return layers


def doubling(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    """Starts as bilinear upsampling; a random start leaves a checkerboard."""
    conv = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
    taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 4
    conv.weight.data = torch.randn(inputs, outputs, 1, 1) * taps.outer(taps) / inputs**0.5
    return conv


class ToRgb(nn.Conv2d):
    """The last doubling: a pixel shuffle, whose four phases start equal."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 12, 3, padding=1)
        self.weight.data = self.weight.data[:3].repeat_interleave(4, 0) / 2
        self.bias = nn.Parameter(torch.zeros(12))

    def forward(self, features: Tensor) -> Tensor:
        # Overshooting makes pure white and black reachable.
        images = F.pixel_shuffle(super().forward(features), 2).float().tanh() * 1.05
        if not self.training:
            return images
        # Clipped as they will be when saved, but a clipped pixel can still come back.
        return images + (images.clamp(-1, 1) - images).detach()


class Stem(nn.Linear):
    """From a vector to 4×4 features, channels last."""

    def __init__(self, inputs: int, width: int, bias: bool) -> None:
        super().__init__(inputs, width * 16, bias)

    def forward(self, vectors: Tensor) -> Tensor:
        features = super().forward(vectors)
        return features.reshape(-1, 4, 4, self.out_features // 16).permute(0, 3, 1, 2)


class ConditionalBatchNorm(nn.Module):
    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width, affine=False)
        self.scale = nn.Parameter(torch.ones(class_count, width))
        self.shift = nn.Parameter(torch.zeros(class_count, width))

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        scale: Tensor = self.scale
        shift: Tensor = self.shift
        if self.training:
            features = self.norm(features)
        else:  # folding the fixed statistics into the tables saves a pass over the features
            assert self.norm.running_mean is not None and self.norm.running_var is not None
            scale = scale / (self.norm.running_var + self.norm.eps).sqrt()
            shift = shift - scale * self.norm.running_mean
        scale, shift = ((classes @ table)[:, :, None, None] for table in (scale, shift))
        # Not addcmul, which would compute in fp32 under autocast.
        return features * scale + shift


class Critic(nn.Module):
    """Stages of features, and a score from them."""

    body: nn.Sequential

    def forward(self, images: Tensor, classes: Tensor) -> Tensor:
        return self.score(self.stages(images), classes)

    def stages(self, images: Tensor) -> list[Tensor]:
        features = [images]
        for stage in self.body:
            features.append(stage(features[-1]))
        return features[1:]

    def score(self, stages: list[Tensor], classes: Tensor) -> Tensor:
        raise NotImplementedError


class ProjectionHead(nn.Module):
    """Features summed over space, then a linear score plus their product with the class."""

    def __init__(self, width: int, class_count: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1)
        nn.init.normal_(self.linear.weight, std=0.02)
        self.embedding = nn.Parameter(torch.randn(class_count, width) * 0.02)

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        # In fp32, because the loss is a small difference between large scores.
        with torch.autocast(features.device.type, enabled=False):
            # Permuted, so that the gradient is channels last too: mixed layouts are slow.
            pooled = features.permute(0, 2, 3, 1).sum((1, 2), dtype=self.embedding.dtype)
            return self.linear(pooled)[:, 0] + (pooled * (classes @ self.embedding)).sum(1)


class CompactCritic(Critic):
    """Scores every stage, so that fine texture has a short path to the loss."""

    def __init__(self, widths: tuple[int, ...], class_count: int) -> None:
        super().__init__()
        self.body = halvings(widths)
        self.heads = nn.ModuleList(ProjectionHead(width, class_count) for width in widths)

    def score(self, stages: list[Tensor], classes: Tensor) -> Tensor:
        pairs = zip(stages, self.heads, strict=True)
        scores = [head(features, classes) * (4 / features.shape[2]) for features, head in pairs]
        return torch.stack(scores).sum(0)


@torch.no_grad()
def measure_norms(module: nn.Module, run: Callable[[], object], batches: int) -> None:
    """Set the batch norm statistics of `module` to those that it meets in `run`."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.reset_running_stats()
            layer.momentum = None
    module.train()
    for _ in range(batches):
        run()
    module.eval()
