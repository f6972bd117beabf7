"""Images that the teacher has looked at once, and what it saw in them."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from neverreal_training.classifiers.distilled.views import blended, random_crop
from neverreal_training.classifiers.folds import Folds, spread_evenly
from neverreal_training.classifiers.pretrained.backbone import Backbone
from neverreal_training.classifiers.pretrained.ensemble import describe, fit_ensemble
from neverreal_training.classifiers.recipe import Augmentation
from neverreal_training.classifiers.served_recipe import DistilledRecipe
from neverreal_training.data.dataset import Images, Indices
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.inference import in_batches, part_of, resumably
from neverreal_training.engine.loop import reseed
from neverreal_training.engine.pixels import to_pixels

LESSONS = "lessons.safetensors"
MAP_SIDE = 8
NO_FOLD = -1
_PROJECTION_IMAGES = 96


@dataclass(frozen=True)
class Bank:
    images: Images  # a group is the fold that the image was made from; a fake has `NO_FOLD`
    logits: Tensor
    summaries: Tensor  # (images, channels)
    maps: Tensor  # (images, channels, MAP_SIDE, MAP_SIDE)


def fill_bank(
    backbone: Backbone,
    photos: Images,
    fakes: Images | None,
    folds: Folds,
    recipe: DistilledRecipe,
    context: TrainContext,
) -> Bank:
    """With no `fakes`, more views of the photographs take their place."""
    device, channels = context.device, recipe.channels
    features = describe(
        backbone, photos.pixels, photos.labels, recipe.teacher, part_of(context, 0, 0.3)
    )
    teacher = fit_ensemble(backbone, features, photos, folds, recipe.teacher, context).module
    teacher.to(device)

    size = recipe.bank_for(context.class_count)
    parts = [_views(photos, folds.assigned, size - len(fakes or ()), recipe, context)]
    if fakes is not None:
        parts.append(Images(fakes.pixels, fakes.labels, np.full(len(fakes), NO_FOLD)))
    images = Images(
        *(np.concatenate([getattr(p, n) for p in parts]) for n in ("pixels", "labels", "groups"))
    )

    def seen(batch: Tensor) -> tuple[Tensor, Tensor]:
        with mixed_precision(device):
            features, grid = backbone.with_map(batch)
        return features, F.interpolate(grid, MAP_SIDE, mode="bilinear").permute(0, 2, 3, 1)

    sample = photos.pixels[spread_evenly(photos.labels, _PROJECTION_IMAGES, context.seed)]
    patches = in_batches(lambda batch: seen(batch)[1], sample, device, 8).flatten(0, 2)
    map_axes, summary_axes = (
        _axes(rows, channels).to(device)
        for rows in (patches, features[:, : backbone.summary_width])
    )

    def lesson(batch: Tensor) -> Tensor:
        features, grid = seen(batch)
        maps = (grid @ map_axes).permute(0, 3, 1, 2).flatten(1)
        summaries = teacher.summary(features) @ summary_axes
        return torch.cat([teacher.logits(features, batch), summaries, maps], 1)

    rows = resumably(lesson, images.pixels, context.folder / LESSONS, part_of(context, 0.3, 1))
    widths = [context.class_count, channels, channels * MAP_SIDE**2]
    logits, summaries, maps = rows.to(device).split(widths, 1)
    maps = maps.unflatten(1, (channels, MAP_SIDE, MAP_SIDE))
    return Bank(images, logits, _standard(summaries, (0,)), _standard(maps, (0, 2, 3)))


def _views(
    photos: Images, folds: Indices, count: int, recipe: DistilledRecipe, context: TrainContext
) -> Images:
    """Crops of the photographs, of which half are blended with another of the same fold."""
    reseed(context.device, context.seed)
    pixels, labels, made_from = [], [], []
    for fold in np.unique(folds):
        pool = ClassBalancedPool(photos.take(np.flatnonzero(folds == fold)), context.device)
        for rows in torch.arange(max(2, round(count * (folds == fold).mean()))).split(64):
            batch, own = pool.draw(len(rows))
            crop = random_crop(
                len(rows), recipe.least_bank_crop, Augmentation(), context.mirror, context.device
            )
            shares = (torch.rand(len(rows), device=context.device) - 0.5).relu()
            pixels.append(to_pixels(blended(crop(batch), shares)).cpu().numpy())
            labels.append(own.cpu().numpy())
            made_from.append(np.full(len(rows), fold))
    return Images(*map(np.concatenate, (pixels, labels, made_from)))


def _axes(rows: Tensor, count: int) -> Tensor:
    """The principal axes, half whitened: the first few would otherwise be all that is learned."""
    variances, axes = torch.linalg.eigh(torch.cov(rows.double().T))
    scaled = axes * (variances.relu() + 1e-3 * variances.max() + 1e-12) ** -0.25
    return F.pad(scaled[:, -count:], (max(0, count - len(axes)), 0)).float()


def _standard(values: Tensor, over: tuple[int, ...]) -> Tensor:
    centred = values - values.mean(over, keepdim=True)
    return centred / centred.std().clamp(min=1e-6)
