"""The jobs that train a generator and measure it."""

from dataclasses import asdict, replace

from neverreal_training.generators.families import FAMILIES
from neverreal_training.study.draws import draw
from neverreal_training.study.inputs import Inputs, StudyJob

_FEATURE_SECONDS_PER_IMAGE = 0.01
_REPLAY_SECONDS_PER_CLASS = 2.0
_SCORES_SECONDS = 2.0


def generator_job(inputs: Inputs, per_class: int | None, seed: int) -> StudyJob:
    settings, train = inputs.settings, inputs.dataset.train
    recipe = settings.recipe.generator
    seen = per_class if settings.protocol == "matched" else None
    photographs = len(draw(train.labels, seen, seed))
    return StudyJob(
        kind="generator",
        cost=FAMILIES[recipe.family].seconds(recipe, photographs, train.pixels.shape[1]),
        settings={"family": recipe.family, **asdict(recipe)},
        per_class=seen,
        seed=seed,
    )


def alone(inputs: Inputs, generator: StudyJob) -> StudyJob:
    """A short one still keeps to one thread, and so equals that of a study with more seeds."""
    return replace(generator, threaded=inputs.settings.recipe.generator.threaded)


def features_job(inputs: Inputs) -> StudyJob:
    cost = _FEATURE_SECONDS_PER_IMAGE * len(inputs.dataset.train)
    settings = asdict(inputs.settings.recipe.metrics) | {"weights": inputs.settings.has_weights}
    return StudyJob(kind="features", cost=cost, settings=settings)


def fake_features_job(inputs: Inputs, generator: StudyJob | None) -> StudyJob:
    recipe = inputs.settings.recipe
    count = recipe.probe.fakes_per_class
    return StudyJob(
        kind="fake_features",
        cost=_FEATURE_SECONDS_PER_IMAGE * count * len(inputs.dataset.classes),
        settings={"fakes_per_class": count, **features_job(inputs).settings},
        needs=(generator,) if generator else (),
        per_class=generator.per_class if generator else None,
        seed=generator.seed if generator else None,
    )


def replay_job(inputs: Inputs, generator: StudyJob) -> StudyJob:
    """Its folder holds the generator to export, mended, and a `ReplayCheck` as its record."""
    settings = inputs.settings
    return StudyJob(
        kind="replay",
        cost=_REPLAY_SECONDS_PER_CLASS * len(inputs.dataset.classes),
        settings=asdict(settings.recipe.metrics) | {"allow_copies": settings.allow_copies},
        needs=(generator, features_job(inputs)),
        per_class=generator.per_class,
        seed=generator.seed,
    )


def scores_job(inputs: Inputs, generator: StudyJob | None, seed: int) -> StudyJob:
    """With no generator, it scores the images under audit."""
    return StudyJob(
        kind="scores",
        cost=_SCORES_SECONDS,
        settings=asdict(inputs.settings.recipe.metrics),
        needs=(
            *filter(None, [generator]),
            features_job(inputs),
            fake_features_job(inputs, generator),
        ),
        per_class=generator.per_class if generator else None,
        seed=seed,
    )
