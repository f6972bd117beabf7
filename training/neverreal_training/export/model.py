"""Writing the model folder that the service reads."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import torch

from neverreal.bundle import MANIFEST
from neverreal.files import write_atomically
from neverreal.manifest import Accuracy, ClassifierCard, DatasetCard, Manifest
from neverreal_training.classifiers.networks import Classifier
from neverreal_training.classifiers.served import FAMILIAR_BELOW, ServedClassifier
from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.export.convert import convert
from neverreal_training.generators.trained import TrainedGenerator
from neverreal_training.metrics.intervals import accuracy_interval
from neverreal_training.metrics.samples import ScoredSplit, scored_images
from neverreal_training.recipes import Recipe

CHECKED_IMAGES = 24


def export_model(
    out: Path,
    dataset: Dataset,
    recipe: Recipe,
    seed: int,
    generator_folder: Path,
    classifier_folders: Mapping[str, Path],
    split: ScoredSplit = "test",
) -> Manifest:
    generator = TrainedGenerator.load(generator_folder, torch.device("cpu"))
    noise_size = generator.module.noise_size
    labels = torch.arange(max(CHECKED_IMAGES, len(dataset.classes))) % len(dataset.classes)
    noise = torch.randn(len(labels), noise_size, generator=torch.Generator().manual_seed(0))
    files = convert("generator", generator.module, {"noise": noise, "label": labels}, "image", 1)

    images = {"image": generator.module(noise, labels).contiguous()}
    cards: dict[str, ClassifierCard] = {}
    for arm, folder in classifier_folders.items():
        served = ServedClassifier.load(folder)
        files |= convert(f"classifier-{arm}", served.module, images, "probabilities", 1e-4)
        cards[arm] = ClassifierCard(
            learned_from=_learned_from(served),
            photographs=served.photographs,
            fakes=served.fakes,
            composed_scenes=served.composed_scenes,
            familiar_below=FAMILIAR_BELOW if served.composed_scenes else None,
            accuracies={split: _accuracy(served.module, scored_images(dataset, split))},
        )

    manifest = Manifest(
        classes=list(dataset.classes),
        image_size=generator.module.size,
        noise_size=noise_size,
        dataset=DatasetCard(
            name=dataset.name, fingerprint=dataset.fingerprint, credit=dataset.credit
        ),
        recipe=recipe.described(),
        seed=seed,
        classifiers=cards,
        warnings=generator.warnings_for(dataset.classes),
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    out.mkdir(parents=True, exist_ok=True)
    for name, content in (files | {MANIFEST: manifest.as_file()}).items():
        write_atomically(out / name, content)
    return manifest


def _accuracy(classifier: Classifier, images: Images) -> Accuracy:
    correct = classifier.probabilities(images.pixels).argmax(1) == images.labels
    found = accuracy_interval(correct, images.labels, images.groups)
    return Accuracy(accuracy=found.estimate, low=found.low, high=found.high, images=len(images))


def _learned_from(served: ServedClassifier) -> str:
    if served.photographs and served.fakes:
        return "photographs and generated images, half of each"
    return "photographs only" if served.photographs else "generated images only"
