"""How far a reconstruction is from its photograph."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TEXTURE_FLOOR = 0.01  # about one level of 255; fainter detail than this does not count


def _texture_filters() -> Tensor:
    """4×4 cosine patterns: all of them in brightness, and the two lowest in each colour axis."""
    steps = torch.arange(4)
    waves = F.normalize(torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / 4))
    patterns = torch.einsum("ai,bj->abij", waves, waves).reshape(16, 1, 4, 4)
    axes = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))[:, :, None, None]
    lowest = patterns[[1, 4]]
    return torch.cat([patterns[1:] * axes[0], lowest * axes[1], lowest * axes[2]]) / 2


def feature_distance(rebuilt: list[Tensor], photos: list[Tensor]) -> Tensor:
    """The difference as the critic's stages see it, each in units of its own strength.

    The first of `rebuilt` are compared, as many as there are `photos`.
    """
    # Permuted before slicing, or the gradient would lose its channels-last layout.
    pairs = (
        (ours.movedim(1, -1)[: len(theirs)].float(), theirs.movedim(1, -1).float())
        for ours, theirs in zip(rebuilt, photos, strict=True)
    )
    return torch.stack([(a - b).abs().mean() / b.abs().mean() for a, b in pairs]).sum()


class ReconstructionLoss(nn.Module):
    """Pixels, edges, and the amount of texture, which the first two alone would smooth away."""

    filters: Tensor

    def __init__(self, texture_weight: float) -> None:
        super().__init__()
        self.texture_weight = texture_weight
        self.register_buffer("filters", _texture_filters(), persistent=False)

    def forward(self, rebuilt: Tensor, photos: Tensor) -> Tensor:
        error = rebuilt - photos
        edges = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
        texture = (self._texture(rebuilt) - self._texture(photos)).abs().mean()
        return error.abs().mean() + edges + self.texture_weight * texture

    def _texture(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            strength = F.conv2d(images, self.filters, stride=2).abs()
        return (F.avg_pool2d(strength, 2) + TEXTURE_FLOOR).log()
