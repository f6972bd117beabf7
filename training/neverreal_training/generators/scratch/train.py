"""Training one generator: a warm start, a fitted prior, then the WGAN-GP."""

from functools import partial

import torch

from neverreal_training.data.dataset import Images
from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.loop import Phase, ramp_and_decay, reseed, run_phases
from neverreal_training.engine.pixels import to_signed
from neverreal_training.generators.mixture import (
    counts_by_variety,
    fit_prior,
    fit_prior_by_appearance,
)
from neverreal_training.generators.novelty import widen_until_novel
from neverreal_training.generators.scratch.generator import ScratchGenerator
from neverreal_training.generators.scratch.recipe import ScratchRecipe
from neverreal_training.generators.scratch.steps import ADVERSARIAL_LOSSES, WARM_LOSSES, GanSteps
from neverreal_training.generators.sheets import write_sheet


def build(photos: Images, recipe: ScratchRecipe, context: TrainContext) -> GanSteps:
    """An untrained generator, in the steps that train it."""
    reseed(context.device, context.seed)
    components = max(counts_by_variety(photos, recipe.component_photographs).values())
    generator = ScratchGenerator(
        recipe.networks,
        recipe.latent_size,
        recipe.generator_widths,
        context.class_count,
        size=photos.pixels.shape[1],
        components=components if recipe.warm_steps else 1,
    )
    return GanSteps(generator, ClassBalancedPool(photos, context.device), recipe)


def train(photos: Images, recipe: ScratchRecipe, context: TrainContext) -> ScratchGenerator:
    steps = build(photos, recipe, context)
    generator = steps.generator
    warm_steps, adversarial_steps = recipe.steps(len(photos))

    def preview(step: int) -> None:
        generator.calibrate(batches=1)
        write_sheet(generator, context.folder, step)

    @torch.no_grad()
    def refit_prior(step: int) -> None:
        """The codes drift as the encoder learns."""
        if recipe.warm_steps:
            codes = [steps.encoder(to_signed(batch)) for batch in steps.pool.pixels.split(256)]
            means, log_variances = (torch.cat(parts) for parts in zip(*codes, strict=True))
            fitted = generator.prior, means, log_variances.exp()
            if recipe.prior_by_appearance and step == warm_steps + adversarial_steps:
                fit_prior_by_appearance(*fitted, photos, recipe.component_photographs)
            else:
                fit_prior(*fitted, photos.labels, recipe.component_photographs)
        preview(step)

    warm = Phase(
        "warm",
        warm_steps,
        steps.warm,
        WARM_LOSSES,
        partial(ramp_and_decay, floor=0.15 if adversarial_steps else 0),
        cost=0.5,
        on_milestone=refit_prior,
    )
    adversarial = Phase(
        "adversarial",
        adversarial_steps,
        steps.adversarial,
        ADVERSARIAL_LOSSES,
        partial(ramp_and_decay, floor=0.05) if recipe.lr_decay else lambda share: 1.0,
        on_milestone=refit_prior,
        preview=preview,  # not in the warm start, where the prior lags far behind the codes
    )
    run_phases([warm, adversarial], steps, context)

    reseed(context.device, context.seed)
    generator.calibrate(batches=4)
    if recipe.warm_steps:
        prior, spread = generator.prior, generator.prior.spread_within_classes()
        widen_until_novel(
            generator, photos, lambda share: prior.widen(share * spread), recipe.widenings
        )
    return generator
