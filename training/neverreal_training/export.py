"""Writing the model folder that the service reads."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import torch

from neverreal.bundle import MANIFEST
from neverreal.files import write_atomically
from neverreal.manifest import Accuracy, Arm, ClassifierCard, DatasetCard, Manifest
from neverreal_training.classify.served import FAMILIAR_BELOW, ServedClassifier
from neverreal_training.convert import convert
from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.gan.trained import TrainedGenerator
from neverreal_training.models.classifier import Classifier
from neverreal_training.recipes import Recipe
from neverreal_training.study.analysis.intervals import accuracy_interval
from neverreal_training.study.analysis.runs import scored_images
from neverreal_training.study.results import Split

LEARNED_FROM: dict[Arm, str] = {
    "synthetic": "generated images only",
    "real": "photographs only",
    "mixed": "photographs and generated images, half of each",
}
CHECKED_IMAGES = 24


def export_model(
    out: Path,
    dataset: Dataset,
    recipe: Recipe,
    seed: int,
    generator_folder: Path,
    classifier_folders: Mapping[Arm, Path],
    split: Split = "test",
) -> Manifest:
    generator = TrainedGenerator.load(generator_folder, torch.device("cpu"))
    noise_size = generator.module.prior.noise_size
    labels = torch.arange(max(CHECKED_IMAGES, len(dataset.classes))) % len(dataset.classes)
    noise = torch.randn(len(labels), noise_size, generator=torch.Generator().manual_seed(0))
    files = convert("generator", generator.module, {"noise": noise, "label": labels}, "image", 1)

    images = {"image": generator.module(noise, labels).contiguous()}
    cards = {}
    for arm, folder in classifier_folders.items():
        served = ServedClassifier.load(folder)
        files |= convert(f"classifier-{arm}", served.module, images, "probabilities", 1e-4)
        cards[arm] = ClassifierCard(
            learned_from=LEARNED_FROM[arm],
            photographs=served.photographs,
            fakes=served.fakes,
            composed_scenes=served.composed_scenes,
            familiar_below=FAMILIAR_BELOW if served.composed_scenes else None,
            accuracies={split: _accuracy(served.module, scored_images(dataset, split))},
        )

    manifest = Manifest(
        classes=list(dataset.classes),
        image_size=generator.shape["size"],
        noise_size=noise_size,
        dataset=DatasetCard(
            name=dataset.name, fingerprint=dataset.fingerprint, credit=dataset.credit
        ),
        recipe=asdict(recipe),
        seed=seed,
        classifiers=cards,
        warnings=generator.warnings_for(dataset.classes),
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    _write_folder(out, files | {MANIFEST: manifest.as_file()})
    return manifest


def _accuracy(classifier: Classifier, images: Images) -> Accuracy:
    correct = classifier.probabilities(images.pixels).argmax(1) == images.labels
    found = accuracy_interval(correct, images.labels, images.groups)
    return Accuracy(accuracy=found.estimate, low=found.low, high=found.high, images=len(images))


def _write_folder(out: Path, files: Mapping[str, bytes]) -> None:
    partial = out.with_name(f".{out.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    for name, content in files.items():
        write_atomically(partial / name, content)
    shutil.rmtree(out, ignore_errors=True)
    partial.rename(out)
