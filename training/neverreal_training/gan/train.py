"""Training one generator: a warm start, a fitted prior, then the WGAN-GP."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from neverreal.files import write_atomically
from neverreal.png import encode_png, sheet
from neverreal_training.batches import ClassBalancedPool
from neverreal_training.data.dataset import Images
from neverreal_training.gan.collapse import SAMPLE, collapse_warnings
from neverreal_training.gan.mixture import (
    FEWEST_PHOTOGRAPHS,
    counts_by_variety,
    fit_prior,
    fit_prior_by_appearance,
)
from neverreal_training.gan.novelty import widen_prior
from neverreal_training.gan.steps import ADVERSARIAL_LOSSES, WARM_LOSSES, GanSteps
from neverreal_training.gan.trained import WEIGHTS, TrainedGenerator
from neverreal_training.hardware import to_signed
from neverreal_training.job import Job
from neverreal_training.loop import CHECKPOINT, Phase, ramp_and_decay, reseed, run_phases
from neverreal_training.models.generator import Generator
from neverreal_training.recipes import GeneratorRecipe

SHEET_COLUMNS = 10


def build(photos: Images, recipe: GeneratorRecipe, job: Job) -> tuple[TrainedGenerator, GanSteps]:
    """An untrained generator and the steps that train it."""
    reseed(job.device, job.seed)
    components = max(counts_by_variety(photos, recipe.component_photographs).values())
    shape: dict[str, Any] = {
        "networks": recipe.networks,
        "latent_size": recipe.latent_size,
        "widths": recipe.generator_widths,
        "class_count": job.class_count,
        "size": photos.pixels.shape[1],
        "components": components if recipe.warm_steps else 1,
    }
    generator = TrainedGenerator(Generator(**shape), shape)
    return generator, GanSteps(generator.module, ClassBalancedPool(photos, job.device), recipe)


def train_generator(photos: Images, recipe: GeneratorRecipe, job: Job) -> TrainedGenerator:
    if not (job.folder / WEIGHTS).exists():
        _train(photos, recipe, job).save(job.folder)
    (job.folder / CHECKPOINT).unlink(missing_ok=True)
    return TrainedGenerator.load(job.folder, job.device)


def _train(photos: Images, recipe: GeneratorRecipe, job: Job) -> TrainedGenerator:
    generator, steps = build(photos, recipe, job)
    warm_steps, adversarial_steps = recipe.steps(len(photos))

    def write_sheet(step: int) -> None:
        generator.module.calibrate(batches=1)
        picture = sheet(generator.draw(SHEET_COLUMNS, seed=0).pixels, SHEET_COLUMNS)
        write_atomically(job.folder / f"samples-{step:06d}.png", encode_png(picture))

    @torch.no_grad()
    def review(step: int) -> None:
        """Refit the prior, since the codes drift as the encoder learns, and write a sheet."""
        if recipe.warm_steps:
            codes = [steps.encoder(to_signed(batch)) for batch in steps.pool.pixels.split(256)]
            means, log_variances = (torch.cat(parts) for parts in zip(*codes, strict=True))
            each = recipe.component_photographs
            # A recipe that practises on a coarse prior ends on a finer one.
            refines = each > FEWEST_PHOTOGRAPHS and step == warm_steps + adversarial_steps
            fit = fit_prior_by_appearance if refines else fit_prior
            fit(generator.module.prior, means, log_variances.exp(), photos, each)
        write_sheet(step)

    warm = Phase(
        "warm",
        warm_steps,
        steps.warm,
        WARM_LOSSES,
        partial(ramp_and_decay, floor=0.15 if adversarial_steps else 0),
        cost=0.5,
        review=review,
    )
    adversarial = Phase(
        "adversarial",
        adversarial_steps,
        steps.adversarial,
        ADVERSARIAL_LOSSES,
        partial(ramp_and_decay, floor=0.05) if recipe.decay else lambda share: 1.0,
        review=review,
        preview=write_sheet,  # not in the warm start, where the prior lags far behind the codes
    )
    run_phases([warm, adversarial], steps, job)

    reseed(job.device, job.seed)
    generator.module.calibrate(batches=4)
    if recipe.warm_steps:
        widen_prior(generator, photos)
    return replace(generator, warnings=collapse_warnings(generator.draw(SAMPLE, seed=0), photos))
