"""Pieces that several networks share. Classes arrive as one-hot rows.

Multiplying by a one-hot row is an embedding look-up whose gradient is deterministic on a GPU.
"""

import torch
from torch import Tensor, nn


def widths_for(widths: tuple[int, ...], stages: int) -> tuple[int, ...]:
    """The recipe's widths, which are stated for 64 pixels, cut or extended to `stages`."""
    return (widths + widths[-1:] * stages)[:stages]


def doublings(size: int) -> int:
    """How many times 4×4 doubles to reach `size`."""
    return size.bit_length() - 3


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
            pooled = features.sum((2, 3), dtype=self.embedding.dtype)
            return self.linear(pooled)[:, 0] + (pooled * (classes @ self.embedding)).sum(1)
