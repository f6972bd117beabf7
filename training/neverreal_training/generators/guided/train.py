"""Training one guided generator: an autoencoder, a fitted prior, then the WGAN-GP."""

from functools import partial

import numpy as np
import torch

from neverreal_training.data.dataset import Images
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.loop import Phase, ramp_and_decay, reseed, run_phases
from neverreal_training.generators.guided.generator import GuidedGenerator
from neverreal_training.generators.guided.layouts import as_rows
from neverreal_training.generators.guided.photographs import Photographs
from neverreal_training.generators.guided.recipe import GuidedRecipe
from neverreal_training.generators.guided.steps import ADVERSARIAL_LOSSES, WARM_LOSSES, GuidedSteps
from neverreal_training.generators.layers import measure_norms
from neverreal_training.generators.mixture import component_count, fit_prior
from neverreal_training.generators.novelty import widen_until_novel
from neverreal_training.generators.sheets import write_sheet

VIEWS_AT_ONCE = 64
WARPED_VIEWS = 0.25  # more would blur the shapes that a class's photographs share


def build(photos: Images, recipe: GuidedRecipe, context: TrainContext) -> GuidedSteps:
    """An untrained generator, in the steps that train it."""
    known = Photographs(photos, recipe, context)
    reseed(context.device, context.seed)
    each = recipe.component_photographs
    generator = GuidedGenerator(
        recipe.code_size,
        recipe.layout_channels,
        recipe.rank,
        recipe.widths,
        recipe.width,
        context.class_count,
        size=photos.pixels.shape[1],
        components=component_count(int(np.bincount(photos.labels).max()), each),
    )
    codes, labels = known.codes.flatten(0, 1), np.tile(photos.labels, known.ways)
    variances = torch.full_like(codes, recipe.code_noise**2)
    fit_prior(generator.codes, codes, variances, labels, each * known.ways)
    for label, count in enumerate(np.bincount(photos.labels).tolist()):
        generator.codes.merge_light_components(label, recipe.least_component / count)
    return GuidedSteps(generator, known, recipe)


def fit_layouts(steps: GuidedSteps, photos: Images, context: TrainContext) -> None:
    """To as many views of every class, so that each class counts alike."""
    counts = np.bincount(photos.labels).tolist()
    each = max(VIEWS_AT_ONCE, steps.recipe.views // len(counts))
    found = []
    for label in range(len(counts)):
        members = torch.tensor(np.flatnonzero(photos.labels == label), device=context.device)
        rows = members[torch.arange(each) * len(members) // each][torch.randperm(each)]
        for part in rows.split(VIEWS_AT_ONCE):
            batch = steps.photos.take(part, round(len(part) * WARPED_VIEWS))
            with mixed_precision(context.device):
                found.append((as_rows(steps.encode(batch.images)), batch.codes, batch.labels))
    layouts, codes, labels = (torch.cat(parts) for parts in zip(*found, strict=True))
    steps.generator.layouts.fit(layouts, codes, labels, counts, steps.recipe.borrowed)


def calibrate(steps: GuidedSteps, context: TrainContext) -> None:
    """The averaged weights' batch norm statistics, on batches like those that trained them."""
    generator = steps.generator
    reseed(context.device, context.seed)
    with mixed_precision(context.device):
        measure_norms(generator, lambda: steps.fakes(generator.decoder, generator.arranger, 8), 4)


def train(photos: Images, recipe: GuidedRecipe, context: TrainContext) -> GuidedGenerator:
    steps = build(photos, recipe, context)
    warm_steps, adversarial_steps = recipe.steps(len(photos))

    def end_warm_start(step: int) -> None:
        if step == warm_steps:
            fit_layouts(steps, photos, context)

    def preview(step: int) -> None:
        calibrate(steps, context)
        write_sheet(steps.generator, context.folder, step)

    warm = Phase(
        "warm",
        warm_steps,
        steps.warm,
        WARM_LOSSES,
        partial(ramp_and_decay, floor=0.15),
        cost=0.4,
        on_milestone=end_warm_start,
    )
    adversarial = Phase(
        "adversarial",
        adversarial_steps,
        steps.adversarial,
        ADVERSARIAL_LOSSES,
        partial(ramp_and_decay, floor=0.05),
        on_milestone=preview,
        preview=preview,
    )
    run_phases([warm, adversarial], steps, context)
    calibrate(steps, context)
    generator = steps.generator
    widen_until_novel(generator, photos, generator.layouts.stretch, recipe.stretches)
    return generator
