"""What a model's training did with each image of DATA. The model itself holds no such list."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neverreal.bundle import Bundle
from neverreal.errors import NeverrealError
from neverreal.manifest import Manifest
from neverreal_training.data.dataset import Dataset, Labelled, Names
from neverreal_training.data.listing import listed, text_cell
from neverreal_training.data.load import load_dataset
from neverreal_training.data.options import DataOptions

LEARNED = "train"  # no classifier learns from the validation split
NEW = "new"
DROPPED = "dropped"  # as for a picture that lies under two labels


def history_of(
    bundle: Bundle, data: Path, options: DataOptions, found: Labelled, must_know: bool
) -> Names | None:
    """For each image a split, NEW or DROPPED; or None, if that cannot be told.

    With `must_know`, data that is named like the model's own cannot pass as unknown.
    """
    recorded = _from_run_folder(bundle, found)
    if recorded is not None and (recorded == NEW).sum() in (0, len(recorded)):
        return recorded
    dataset = _split_as_in_training(bundle.manifest, data, options)
    own = bundle.manifest.dataset
    if dataset and dataset.fingerprint == own.fingerprint:
        splits = {image.path: image.split for image in listed(dataset)}
        assert found.images.paths is not None
        return np.array([splits.get(path, DROPPED) for path in found.images.paths], object)
    if recorded is None and must_know and dataset and dataset.name == own.name:
        raise NeverrealError(
            f"The model was trained on a data set that is also called {own.name}, but its "
            "files or options differ, so its training images cannot be told from the others. "
            "Give the run folder as MODEL, or the options that training had; if every image is "
            "new, give --split all."
        )
    return recorded


def in_learned_groups(bundle: Bundle, found: Labelled) -> NDArray[np.bool_]:
    """By name alone, which another specimen may share."""
    names = {group for _, split, group in _recorded(bundle) or () if split == LEARNED}
    return np.array([bool(name) and text_cell(name) in names for name in found.group_names])


def _from_run_folder(bundle: Bundle, found: Labelled) -> Names | None:
    rows = _recorded(bundle)
    if rows is None:
        return None
    # A file that lay in two splits was learned from.
    splits = {digest: split for digest, split, _ in sorted(rows, key=lambda row: row[1] == LEARNED)}
    return np.array([splits.get(digest, NEW) for digest in found.digests], object)


def _recorded(bundle: Bundle) -> list[tuple[str, str, str]] | None:
    """Each file's digest, split and group."""
    folder = bundle.folder.resolve()
    record = (folder.parent if folder.name == "model" else folder) / "split.csv"
    if not record.is_file():
        return None
    try:
        with record.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            return [(row["sha256"], row["split"], row["group"]) for row in csv.DictReader(file)]
    except (KeyError, csv.Error):
        raise NeverrealError(
            f"{record} is not as the run wrote it, with the columns sha256, split and group: "
            "repeat the run's command to restore it, or move it away."
        ) from None


def _split_as_in_training(manifest: Manifest, data: Path, options: DataOptions) -> Dataset | None:
    if manifest.format == 1:
        options = replace(options, rules=1)
    try:
        return load_dataset(data, options=options)
    except NeverrealError:
        return None  # nothing was trained on what cannot be split
