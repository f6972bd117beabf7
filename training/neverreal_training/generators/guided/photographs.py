"""The training photographs, with what the frozen networks say of them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.loop import reseed
from neverreal_training.engine.pixels import to_signed
from neverreal_training.generators.guided import views
from neverreal_training.generators.guided.guides import (
    Guide,
    PretrainedStages,
    photograph_codes,
    pooled,
    summary,
)
from neverreal_training.generators.guided.recipe import GuidedRecipe

SAMPLE = 50  # photographs of a class that its symmetries are judged from


class Batch(NamedTuple):
    images: Tensor
    labels: Tensor
    codes: Tensor
    warped: Tensor  # (N, 1): whether each was resampled


class Photographs:
    """All of it follows from the photographs and the seed, so none of it is checkpointed."""

    def __init__(self, photos: Images, recipe: GuidedRecipe, context: TrainContext) -> None:
        reseed(context.device, context.seed)
        self.pool, self.code_noise = ClassBalancedPool(photos, context.device), recipe.code_noise
        self.pretrained = PretrainedStages(self.pool.draw(min(128, len(photos)))[0])
        self.guide = Guide(photos, recipe.guide, context)
        described = [self._describe(to_signed(pixels)) for pixels in self.pool.pixels.split(32)]
        parts = [torch.cat(part) for part in zip(*described, strict=True)]
        self.codes = photograph_codes(parts, recipe.code_size)

        self.flips: list[views.Flip] = []
        if context.mirror and recipe.symmetries:
            members = (np.flatnonzero(photos.labels == c) for c in range(context.class_count))
            samples = (rows[:: -(-len(rows) // SAMPLE)] for rows in members)
            classes = [to_signed(self.pool.pixels[rows]) for rows in samples]
            self.flips = views.symmetries(classes, lambda images: pooled(self.pretrained(images)))

    def _describe(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        colours = torch.cat([images.mean((2, 3)), images.std((2, 3))], 1)
        return pooled(self.pretrained(images)), summary(self.guide(images)[-1]), colours

    def draw(self, count: int, warped: int) -> Batch:
        return self.take(self.pool.pick(count)[:, 0], warped)

    def take(self, rows: Tensor, warped: int) -> Batch:
        """The first `warped` are turned, zoomed and moved, to teach the decoder other poses."""
        with torch.autocast(rows.device.type, enabled=False):
            images = views.flipped(to_signed(self.pool.pixels[rows]), self.flips)
            if warped:
                images = torch.cat([views.warped(images[:warped]), images[warped:]])
        codes = self.codes[rows]
        return Batch(
            images.contiguous(memory_format=torch.channels_last),
            self.pool.labels[rows],
            codes + self.code_noise * torch.randn_like(codes),
            (torch.arange(len(rows), device=rows.device) < warped).float()[:, None],
        )
