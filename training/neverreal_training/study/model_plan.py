"""The jobs of a model to serve."""

from dataclasses import asdict

from neverreal_training.classifiers.recipe import classifier_seconds
from neverreal_training.study.arms import ARMS
from neverreal_training.study.generator_plan import alone, generator_job
from neverreal_training.study.inputs import Inputs, StudyJob
from neverreal_training.study.plan import fakes_settings

SERVED_ARMS = ("synthetic", "real", "mixed")
_SCENES_SLOWDOWN = 2.5
_EXPORT_SECONDS = 3.0


def plan_model(inputs: Inputs, per_class: int | None, seed: int) -> list[StudyJob]:
    """A generator, the served classifiers and, last, their export."""
    recipe, dataset = inputs.settings.recipe, inputs.dataset
    generator = alone(inputs, generator_job(inputs, per_class, seed))
    seconds = classifier_seconds(recipe.served, len(dataset.classes), dataset.train.pixels.shape[1])
    served = [
        StudyJob(
            kind="served",
            cost=_SCENES_SLOWDOWN * seconds,
            settings=asdict(recipe.served) | (fakes_settings(recipe) if ARMS[arm].fakes else {}),
            needs=(generator,) if ARMS[arm].fakes else (),
            crowds=True,  # on two cores, three end a quarter sooner side by side than in turns
            per_class=generator.per_class,
            seed=seed,
            arm=arm,
        )
        for arm in SERVED_ARMS
    ]
    export = StudyJob(
        kind="export",
        cost=_EXPORT_SECONDS,
        needs=(generator, *served),
        per_class=generator.per_class,
        seed=seed,
    )
    return [generator, *served, export]
