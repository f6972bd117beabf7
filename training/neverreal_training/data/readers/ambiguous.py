"""Folders that stand where classes do, but are more likely something else."""

import re
from collections.abc import Mapping

from neverreal.errors import NeverrealError
from neverreal.labels import folded
from neverreal_training.data.entries import split_hinted, split_named, words_of
from neverreal_training.data.walk import Folder
from neverreal_training.data.wording import some, storable

PHOTOGRAPHS = re.compile(r"(jpeg)?images?|imgs?|photos?|pictures", re.IGNORECASE)
_ANNOTATIONS = re.compile(
    r"masks?|labels?|annotations?|segmentations?(class|object)?|gt|ground[ _-]?truths?",
    re.IGNORECASE,
)
_SHARD = re.compile(
    r"(.*[ _-])?(shard|chunk|fold|split|images([ _-]part)?)[ _-]?\d+", re.IGNORECASE
)
_PART = re.compile(r"(part|batch|set)[ _-]?\d+", re.IGNORECASE)
_SPECIMEN = re.compile(r"(patient|subject|case|slide|specimen)[ _-]?\d+", re.IGNORECASE)
_VERSIONS = {"aug", "augmented", "augmentation", "resized", "preprocessed", "grayscale"}

Classes = Mapping[str, Folder]


def refuse_unlikely_classes(classes: Classes) -> None:
    if len(classes) < 2:
        return
    for seem, what, fix in (
        (_are_splits, "splits", "put class folders inside train/ and test/"),
        (_are_shards, "shards", "give the table or dataset.json that labels their images"),
        (_are_versions, "versions of one data set", "give the one that holds the originals"),
        (_are_specimens, "specimens", "arrange them as <class>/<specimen>/, or give a table"),
        (
            _are_annotations,
            "images with their annotations",
            "give the images alone, or use --exclude",
        ),
    ):
        if seem(classes):
            raise NeverrealError(
                f"Cannot tell whether {some(map(storable, classes))} are classes or {what}: "
                f"if classes, rename them; if not, {fix}."
            )


def _are_splits(classes: Classes) -> bool:
    named = {split_named(name) for name in classes}
    hinted = {split_hinted(name) for name in classes}
    return (
        ("train" in named and len(named - {None}) > 1)
        or ("train" in hinted and len(hinted) > 1 and None not in hinted)
        or (named == {"train"} and _hold_the_same_folders(classes))
    )


def _are_shards(classes: Classes) -> bool:
    if all(re.fullmatch(r"[0-9]{5}", name) for name in classes):
        # Traffic signs are classes named 00000 to 00042; these are StyleGAN's and FFHQ's ways.
        files = (file for folder in classes.values() for file in folder.all_files())
        by_thousands = "00000" in classes and all(name.endswith("000") for name in classes)
        return by_thousands or all(re.fullmatch(r"img\d{8}", file.stem) for file in files)
    return all(map(_SHARD.fullmatch, classes)) or (
        all(map(_PART.fullmatch, classes)) and _hold_the_same_folders(classes)
    )


def _are_versions(classes: Classes) -> bool:
    named = any(_VERSIONS.intersection(words_of(name)) for name in classes)
    return named and _hold_the_same_folders(classes)


def _are_specimens(classes: Classes) -> bool:
    """A patient need not have every class, and histology sets name both by numbers."""
    inside = [folded(inner.path.name) for folder in classes.values() for inner in folder.folders]
    names = set(inside)
    numbered = names == {"0", "1"} and all(re.fullmatch(r"\d{4,}", name) for name in classes)
    return (
        (numbered or all(map(_SPECIMEN.fullmatch, classes)))
        and not any(folder.files for folder in classes.values())
        and 2 <= len(names) <= len(inside) / 2
    )


def _are_annotations(classes: Classes) -> bool:
    return any(map(PHOTOGRAPHS.fullmatch, classes)) and any(map(_ANNOTATIONS.fullmatch, classes))


def _hold_the_same_folders(classes: Classes) -> bool:
    inside = [{folded(inner.path.name) for inner in folder.folders} for folder in classes.values()]
    return len(set.intersection(*inside)) >= 2
