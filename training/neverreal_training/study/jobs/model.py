"""The jobs of a model to serve."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from neverreal.files import write_atomically
from neverreal.manifest import ClassifierCard
from neverreal_training.classifiers.calibration import balanced_accuracy, temperature
from neverreal_training.classifiers.distilled.train import train_distilled
from neverreal_training.classifiers.folds import Folds, train_folds
from neverreal_training.classifiers.pretrained.backbone import Backbone
from neverreal_training.classifiers.pretrained.ensemble import FEATURES, describe, fit_ensemble
from neverreal_training.classifiers.scenes.train import ground_for
from neverreal_training.classifiers.served import WEIGHTS, ServedClassifier, train_served_classifier
from neverreal_training.data.dataset import Images
from neverreal_training.engine.hub import weights_file
from neverreal_training.engine.inference import in_batches, part_of
from neverreal_training.engine.weights import load_weights
from neverreal_training.export.classifiers import (
    Exported,
    detailed,
    export_pretrained,
    export_small,
)
from neverreal_training.export.model import export_generator, export_model
from neverreal_training.generators.trained import TrainedGenerator
from neverreal_training.metrics.intervals import difference_interval
from neverreal_training.metrics.records import ReplayCheck
from neverreal_training.runs.folder import MODEL
from neverreal_training.study.arms import ARMS
from neverreal_training.study.inputs import RECORD, StudyJob
from neverreal_training.study.jobs.context import JobContext
from neverreal_training.study.model_plan import CONTROL, model_recipe
from neverreal_training.study.results import Teaching

_ORDER = ("synthetic", "real", "mixed", "pretrained", "distilled")
_UNSEEN_FAKES = 600
_CPU = torch.device("cpu")


def folds(context: JobContext) -> None:
    network, model = context.settings.recipe.served, model_recipe(context.settings)
    train_folds(context.photographs(), network, model.scenes, model.validation, context.training)


def served(context: JobContext) -> None:
    arm, model = ARMS[str(context.job.arm)], model_recipe(context.settings)
    unseen = min(_UNSEEN_FAKES, model.validation.most_images)
    train_served_classifier(
        context.photographs() if arm.photographs else None,
        context.all_fakes() if arm.fakes else None,
        context.settings.recipe.served,
        model,
        context.training,
        None if arm.photographs else _other_fakes(context, unseen),
        context.settings.recipe.mixing,
        # Fakes have plainer corners than their photographs, so cells and hands could pass.
        scenes=ground_for(context.photographs(), context.training) is not None,
    )


def backbone(context: JobContext) -> None:
    if _has_weights(context):
        recipe, photos = model_recipe(context.settings).pretrained, context.photographs()
        pixels = detailed(photos)
        describe(Backbone(recipe, pixels.shape[1]), pixels, photos.labels, recipe, context.training)


def pretrained(context: JobContext) -> ClassifierCard | None:
    """It is converted here, once, because that is slow and two models may hold it."""
    path = context.folder_of("backbone") / FEATURES
    if not (path.exists() and _has_weights(context)):
        return None
    recipe, photos = model_recipe(context.settings).pretrained, context.photographs()
    fitted = fit_ensemble(
        Backbone(recipe, detailed(photos).shape[1]),
        load_weights(path)[0]["rows"],
        photos,
        Folds.load(context.folder_of("folds")),
        recipe,
        context.training,
    )
    progress = part_of(context.training, 0.1, 1).progress
    exported = export_pretrained(
        fitted, recipe, photos, context.scored(), context.settings.split, progress
    )
    for name, content in exported.files.items():
        write_atomically(context.training.folder / name, content)
    return exported.card


def distilled(context: JobContext) -> None:
    if not _has_weights(context) or (context.training.folder / WEIGHTS).exists():
        return
    model, training = model_recipe(context.settings), context.training
    count = round(model.distilled.bank_for(training.class_count) * model.distilled.fake_share)
    train_distilled(
        context.photographs(),
        None if context.job.arm == CONTROL else _other_fakes(context, count),
        Folds.load(context.folder_of("folds")),
        context.settings.recipe.served,
        model,
        training,
    )


def export(context: JobContext) -> Teaching | None:
    settings, folder = context.settings, context.training.folder
    folders = {
        need.arm or need.kind: folder.with_name(need.name)
        for need in context.job.needs
        if isinstance(need, StudyJob)
    }
    classifiers = _classifiers(context, folders)
    generator = None
    if "replay" in folders:
        generator = export_generator(
            TrainedGenerator.load(folders["replay"], _CPU),
            ReplayCheck.model_validate_json((folders["replay"] / RECORD).read_bytes()),
            context.dataset.classes,
            settings.generator_reason,
        )
    wanted = ("pretrained", "distilled") if generator else ("pretrained",)
    warnings = []
    if missing := [f"`{name}`" for name in wanted if name not in classifiers]:
        warnings.append(
            f"This model leaves out {' and '.join(missing)}: the weights of "
            f"{model_recipe(settings).pretrained.network} could not be had from the Hugging Face "
            "hub, its cache or NEVERREAL_WEIGHTS."
        )
    recipe = replace(settings.recipe, model=model_recipe(settings))
    seed = context.training.seed
    export_model(folder / MODEL, context.dataset, recipe, seed, classifiers, generator, warnings)
    return _teaching(context.scored(), folders)


def _classifiers(context: JobContext, folders: Mapping[str, Path]) -> dict[str, Exported]:
    labels, held_out = context.photographs().labels, Folds.load(folders["folds"]).logits
    power = model_recipe(context.settings).temperature_power
    found = {}
    for name in (name for name in _ORDER if name in folders):
        folder = folders[name]
        if (folder / RECORD).exists():
            files = {path.name: path.read_bytes() for path in sorted(folder.glob("classifier-*"))}
            card = ClassifierCard.model_validate_json((folder / RECORD).read_bytes())
            found[name] = Exported(files, card)
        elif (folder / WEIGHTS).exists():
            small = ServedClassifier.load(folder)
            if name in ("real", "mixed"):
                small.module.temperature = temperature(held_out, labels) ** power
            score = balanced_accuracy(held_out, labels) if name == "real" else None
            found[name] = export_small(name, small, context.scored(), context.settings.split, score)
    return found


def _teaching(scored: Images, folders: Mapping[str, Path]) -> Teaching | None:
    students = [folders.get(name) for name in ("distilled", CONTROL)]
    logits = [
        in_batches(ServedClassifier.load(folder).module.network, scored.pixels, _CPU).numpy()
        for folder in students
        if folder and (folder / WEIGHTS).exists()
    ]
    if len(logits) < 2:
        return None
    with_fakes, without = (each.argmax(1) == scored.labels for each in logits)
    gap = difference_interval(with_fakes, without, scored.labels, scored.groups)
    first, second = (balanced_accuracy(each, scored.labels) for each in logits)
    return Teaching(with_fakes=first, without_fakes=second, low=gap.low, high=gap.high)


def _other_fakes(context: JobContext, count: int) -> Images:
    """About `count` that no other classifier learns from."""
    per_class = -(-count // context.training.class_count)
    return context.generator().draw(per_class, context.training.seed + 1)


def _has_weights(context: JobContext) -> bool:
    """A cluster's worker may lack what the machine that planned the run has."""
    network = model_recipe(context.settings).pretrained.network
    return bool(context.settings.served_network or weights_file(network))


KINDS = {
    "folds": folds,
    "served": served,
    "backbone": backbone,
    "pretrained": pretrained,
    "distilled": distilled,
    "export": export,
}
