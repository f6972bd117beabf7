"""Writing the model folder that the service reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from neverreal.bundle import pack_model
from neverreal.files import write_atomically
from neverreal.manifest import Backbone, ClassifierCard, DatasetCard, GeneratorCard, Manifest
from neverreal_training.data.dataset import Dataset
from neverreal_training.engine.hub import BACKBONES
from neverreal_training.export.classifiers import Exported
from neverreal_training.export.convert import convert
from neverreal_training.generators.trained import TrainedGenerator
from neverreal_training.metrics.records import ReplayCheck
from neverreal_training.recipes import Recipe

CHECKED_IMAGES = 24


@dataclass(frozen=True)
class ExportedGenerator:
    files: dict[str, bytes]
    card: GeneratorCard
    noise_size: int
    warnings: list[str]


def export_generator(
    generator: TrainedGenerator, check: ReplayCheck, classes: Sequence[str], reason: str
) -> ExportedGenerator:
    """Withheld classes are erased from the weights. If all are, there are no files."""
    module, files = generator.module.without(check.withheld), {}
    if kept := [label for label in range(len(classes)) if label not in check.withheld]:
        labels = torch.tensor(kept).repeat(-(-CHECKED_IMAGES // len(kept)))
        seeded = torch.Generator().manual_seed(0)
        noise = torch.randn(len(labels), module.noise_size, generator=seeded)
        files = convert("generator", module, {"noise": noise, "label": labels}, "image", 1)
    card = GeneratorCard(
        family=generator.family,
        reason=reason,
        backbones=[Backbone(name=name, licence=BACKBONES[name]) for name in generator.backbones],
        withheld={classes[label]: why for label, why in check.withheld.items()},
        membership_auc=check.membership_auc,
    )
    warnings = [*generator.warnings_for(classes), *check.warnings]
    if check.withheld:
        warnings.append(
            "The `synthetic` classifier also learned from the fakes of the withheld classes, so "
            "share it only as you would one trained on their photographs."
        )
    return ExportedGenerator(files, card, module.noise_size, warnings)


def export_model(
    out: Path,
    dataset: Dataset,
    recipe: Recipe,
    seed: int,
    classifiers: Mapping[str, Exported],
    generator: ExportedGenerator | None,
    warnings: Sequence[str] = (),
) -> Manifest:
    cards = {name: exported.card for name, exported in classifiers.items()}
    networks = dict(generator.files) if generator else {}
    for exported in classifiers.values():
        networks |= exported.files
    manifest, files = pack_model(
        Manifest(
            classes=list(dataset.classes),
            image_size=dataset.train.pixels.shape[1],
            noise_size=generator.noise_size if generator else 0,
            levels=dataset.levels,
            dataset=DatasetCard(
                name=dataset.name, fingerprint=dataset.fingerprint, credit=dataset.credit
            ),
            recipe=recipe.described(),
            seed=seed,
            classifiers=cards,
            default_classifier=best_classifier(cards),
            generator=generator.card if generator else None,
            warnings=[*warnings, *(generator.warnings if generator else ())],
        ),
        networks,
    )
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_atomically(out / name, content)
    return manifest


def best_classifier(cards: Mapping[str, ClassifierCard]) -> str:
    """By cross-validation alone. A tie goes to the pretrained one, which travels better."""
    scores = {
        name: (round(card.cross_validated, 9), bool(card.backbones))
        for name, card in cards.items()
        if card.cross_validated is not None
    }
    return max(scores, key=scores.__getitem__)
