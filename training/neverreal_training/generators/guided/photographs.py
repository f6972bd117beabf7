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
        self.flips: list[views.Flip] = []
        if context.mirror and recipe.symmetries:
            members = (np.flatnonzero(photos.labels == c) for c in range(context.class_count))
            samples = (rows[:: -(-len(rows) // SAMPLE)] for rows in members)
            classes = [to_signed(self.pool.pixels[rows]) for rows in samples]
            self.flips = views.symmetries(classes, lambda images: pooled(self.pretrained(images)))

        # A code for each way round: left to guess which way a grain runs, a decoder weaves both.
        self.ways = 2 ** len(self.flips)
        described = [
            self._describe(pixels, way)
            for way in range(self.ways)
            for pixels in self.pool.pixels.split(32)
        ]
        parts = [torch.cat(part) for part in zip(*described, strict=True)]
        self.plenty = recipe.plenty(len(photos))
        codes = self.plenty * photograph_codes(parts, recipe.code_size)
        self.codes = codes.unflatten(0, (self.ways, -1))

    def _describe(self, pixels: Tensor, way: int) -> tuple[Tensor, Tensor, Tensor]:
        ways = torch.full((len(pixels),), way, device=pixels.device)
        images = views.flipped(to_signed(pixels), self.flips, ways)
        colours = torch.cat([images.mean((2, 3)), images.std((2, 3))], 1)
        return pooled(self.pretrained(images)), summary(self.guide(images)[-1]), colours

    def draw(self, count: int, warped: int) -> Batch:
        return self.take(self.pool.pick(count)[:, 0], warped)

    def take(self, rows: Tensor, warped: int) -> Batch:
        """The first `warped` are turned, zoomed and moved, to teach the decoder other poses."""
        ways = torch.randint_like(rows, self.ways)
        with torch.autocast(rows.device.type, enabled=False):
            images = views.flipped(to_signed(self.pool.pixels[rows]), self.flips, ways)
            if warped:
                images = torch.cat([views.warped(images[:warped]), images[warped:]])
        codes = self.codes[ways, rows]
        return Batch(
            images.contiguous(memory_format=torch.channels_last),
            self.pool.labels[rows],
            codes + self.code_noise * torch.randn_like(codes),
            (torch.arange(len(rows), device=rows.device) < warped).float()[:, None],
        )
