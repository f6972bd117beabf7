"""The jobs that train a generator and measure it."""

import json
from dataclasses import replace
from typing import Any

from neverreal_training.engine.loop import LOG
from neverreal_training.generators.replay import check_replay
from neverreal_training.generators.trained import train_generator
from neverreal_training.metrics.features import describe, describe_photographs, save_arrays
from neverreal_training.metrics.generators import score_generator
from neverreal_training.metrics.records import GeneratorRecord, ReplayCheck
from neverreal_training.study.draws import draw
from neverreal_training.study.jobs.context import FEATURES, JobContext


def generator(context: JobContext) -> None:
    train_generator(context.photographs(), context.settings.recipe.generator, context.training)


def features(context: JobContext) -> None:
    settings, training = context.settings, context.training
    described = describe_photographs(
        context.dataset, settings.split, settings.recipe.metrics, training.device
    )
    if described is not None:
        described.save(training.folder / FEATURES)


def fake_features(context: JobContext) -> None:
    recipe, synthetic = context.settings.recipe, context.inputs.synthetic
    if synthetic is None:
        fakes = context.generator().draw(recipe.probe.fakes_per_class, context.training.seed)
    else:
        fakes = synthetic.take(draw(synthetic.labels, recipe.probe.fakes_per_class, seed=0))
    described = describe(fakes.pixels, recipe.metrics, context.training.device)
    if described is not None:
        save_arrays(context.training.folder / FEATURES, features=described, labels=fakes.labels)


def scores(context: JobContext) -> GeneratorRecord:
    dataset, settings = context.dataset, context.settings
    seen = None
    own: dict[str, Any] = {}
    if settings.protocol != "audit":
        seen, trained = context.chosen, context.generator()
        log = (context.folder_of("generator") / LOG).read_text().splitlines()
        own = {
            "walk": trained.module.walk,
            "log": [json.loads(line) for line in log],
            "warnings": trained.warnings_for(dataset.classes),
        }
    return score_generator(
        dataset,
        settings.split,
        seen,
        context.some_fakes(settings.recipe.metrics.most_checked),
        context.features(),
        context.fake_features(),
        settings.recipe.metrics,
        context.training.device,
        per_class=context.per_class,
        seed=context.training.seed,
        **own,
    )


def replay(context: JobContext) -> ReplayCheck:
    trained, described = context.generator(), context.features()
    check = check_replay(
        trained.module,
        context.photographs(),
        context.scored(),
        described and replace(described, train=described.train[context.chosen]),
        context.dataset.classes,
        context.settings.recipe.metrics,
        context.settings.allow_copies,
        context.training.progress,
    )
    trained.save(context.training.folder)
    return check


KINDS = {
    "generator": generator,
    "features": features,
    "fake_features": fake_features,
    "scores": scores,
    "replay": replay,
}
