"""The jobs of a model to serve."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from neverreal_training.classifiers.recipe import classifier_seconds
from neverreal_training.classifiers.served_recipe import ModelRecipe, PretrainedRecipe
from neverreal_training.engine.hub import weights_file
from neverreal_training.study.arms import ARMS
from neverreal_training.study.draws import draw
from neverreal_training.study.generator_plan import alone, features_job, generator_job, replay_job
from neverreal_training.study.inputs import Inputs, Settings, StudyJob
from neverreal_training.study.plan import fakes_settings

SERVED_ARMS = ("synthetic", "real", "mixed")
CONTROL = "control"  # the arm of the student that is taught without fakes
_SCENES_SLOWDOWN = 2.5
_EXPORT_SECONDS = 3.0
_CONVERT_PASSES = 600  # converting a backbone takes about as long as this many images do


def model_recipe(settings: Settings) -> ModelRecipe:
    return settings.recipe.model.with_network(settings.served_network)


def plan_model(
    inputs: Inputs, per_class: int | None, seed: int, control: bool = True
) -> list[StudyJob]:
    """A generator, the served classifiers and, last, their export.

    With `control`, a second student shows what the fakes add to distillation.
    """
    recipe, model, dataset = inputs.settings.recipe, model_recipe(inputs.settings), inputs.dataset
    generator = alone(inputs, generator_job(inputs, per_class, seed))
    replay = replay_job(inputs, generator)
    class_count = len(dataset.classes)
    labels = dataset.train.labels[draw(dataset.train.labels, generator.per_class, seed)]
    fakes = fakes_settings(recipe, int(np.bincount(labels).max()))
    network = asdict(recipe.served)
    seconds = _SCENES_SLOWDOWN * classifier_seconds(
        recipe.served, class_count, dataset.train.pixels.shape[1]
    )

    def job(
        kind: str,
        cost: float,
        settings: dict[str, Any],
        needs: Iterable[StudyJob] = (),
        **more: Any,
    ) -> StudyJob:
        place: dict[str, Any] = {
            "per_class": generator.per_class,
            "seed": seed,
            "needs": tuple(needs),
        }
        return StudyJob(kind=kind, cost=cost, settings=settings, **place, **more)

    def passes(backbone: PretrainedRecipe) -> int:
        return min(2 * len(labels), backbone.passes_for(class_count))

    small = network | {"scenes": asdict(model.scenes), "validation": asdict(model.validation)}
    folds = job("folds", seconds * model.validation.folds * model.validation.steps_share, small)

    def with_fakes(arm: str) -> dict[str, Any]:
        if not ARMS[arm].photographs:
            return small | fakes | {"familiar": asdict(model.familiar_from_fakes)}
        return small | fakes | ({"mixing": asdict(recipe.mixing)} if recipe.mixing else {})

    served = {
        arm: job(
            "served",
            seconds,
            with_fakes(arm) if ARMS[arm].fakes else small,
            [replay] if ARMS[arm].fakes else [],
            arm=arm,
        )
        for arm in SERVED_ARMS
    }
    features, best, later = [], [folds, served["real"]], [served["synthetic"], served["mixed"]]

    # A network picked by hand that cannot be had is an error, which its first job raises.
    expected = inputs.settings.served_network or inputs.settings.has_weights
    if expected or weights_file(model.pretrained.network):
        pretrained, distilled = model.pretrained, model.distilled
        side = {"detail": None if dataset.train.detail is None else dataset.train.detail.shape[1]}
        settings = asdict(pretrained) | side
        each = pretrained.seconds_per_pass()
        features = [job("backbone", each * passes(pretrained), settings)]
        cost = each * (_CONVERT_PASSES + len(dataset.test) / 2)
        best.append(job("pretrained", cost, settings, [folds, *features]))

        looks = passes(distilled.teacher) + distilled.bank_for(class_count)
        cost = distilled.teacher.seconds_per_pass() * looks + seconds * distilled.steps_share
        settings = small | {"distilled": asdict(distilled)}
        later.append(job("distilled", cost, settings, [folds, generator]))
        if control:
            later.append(job("distilled", cost, settings, [folds], arm=CONTROL))

    settings = {"temperature_power": model.temperature_power}
    export = job("export", _EXPORT_SECONDS, settings, [replay, *best, *later])
    return [generator, features_job(inputs), replay, *features, *best, *later, export]


def plan_first_model(whole: Sequence[StudyJob]) -> list[StudyJob]:
    """The part of `plan_model` that needs no generator, and an export of just that."""
    jobs = [j for j in whole if j.kind in ("backbone", "folds", "pretrained") or j.arm == "real"]
    needs = tuple(job for job in jobs if job.kind != "backbone")
    return [*jobs, replace(whole[-1], needs=needs, arm="first")]
