"""The small generator, critic and encoder of the `fast` and `best` recipes."""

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


def _halvings(widths: tuple[int, ...]) -> nn.Sequential:
    layers = nn.Sequential()
    for inputs, outputs in pairwise((3, *widths)):
        conv = nn.Conv2d(inputs, outputs, 4, 2, 1)
        nn.init.kaiming_normal_(conv.weight, 0.2)
        layers.append(nn.Sequential(conv, nn.LeakyReLU(0.2, inplace=True)))
    return layers


def _doubling(inputs: int, outputs: int) -> nn.ConvTranspose2d:
    """Starts as bilinear upsampling; a random start leaves a checkerboard."""
    conv = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
    taps = torch.tensor([1.0, 3.0, 3.0, 1.0]) / 4
    conv.weight.data = torch.randn(inputs, outputs, 1, 1) * taps.outer(taps) / inputs**0.5
    return conv


class CompactGenerator(nn.Module):
    def __init__(
        self, latent_size: int, widths: tuple[int, ...], class_count: int, size: int
    ) -> None:
        super().__init__()
        widths = widths_for(widths, doublings(size))
        self.stem = Stem(latent_size + class_count, widths[0], bias=False)
        self.convs = nn.ModuleList(_doubling(a, b) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(ConditionalBatchNorm(w, class_count) for w in widths)
        # The last doubling is a pixel shuffle, whose four phases start equal.
        self.to_rgb = nn.Conv2d(widths[-1], 12, 3, padding=1)
        self.to_rgb.weight.data = self.to_rgb.weight.data[:3].repeat_interleave(4, 0) / 2
        self.to_rgb.bias = nn.Parameter(torch.zeros(12))

    def forward(self, latents: Tensor, classes: Tensor) -> Tensor:
        features = self.stem(torch.cat([latents, classes], 1))
        features = self.norms[0](features, classes).relu_()
        for conv, norm in zip(self.convs, self.norms[1:], strict=True):
            features = norm(conv(features), classes).relu_()
        # Overshooting makes pure white and black reachable.
        images = F.pixel_shuffle(self.to_rgb(features), 2).float().tanh() * 1.05
        if not self.training:
            return images
        # Clipped as they will be when saved, but a clipped pixel can still come back.
        return images + (images.clamp(-1, 1) - images).detach()


class CompactCritic(Critic):
    """Scores every stage, so that fine texture has a short path to the loss."""

    def __init__(self, widths: tuple[int, ...], class_count: int) -> None:
        super().__init__()
        self.body = _halvings(widths)
        self.heads = nn.ModuleList(ProjectionHead(width, class_count) for width in widths)

    def score(self, stages: list[Tensor], classes: Tensor) -> Tensor:
        pairs = zip(stages, self.heads, strict=True)
        scores = [head(features, classes) * (4 / features.shape[2]) for features, head in pairs]
        return torch.stack(scores).sum(0)


class Encoder(nn.Module):
    """The mean and log variance of an image's code, from a 32×32 thumbnail."""

    def __init__(self, latent_size: int, widths: tuple[int, ...], size: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.AvgPool2d(size // 32), _halvings(widths), nn.Flatten())
        self.head = nn.Linear(widths[-1] * 16, 2 * latent_size)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.head(self.body(images)).float().chunk(2, 1)
        return mean, log_variance - 4  # codes start informative
