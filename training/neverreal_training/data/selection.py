"""Choosing a balanced split from the official layout, with whole-number arithmetic only."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal_training.data.reading import read_file
from neverreal_training.data.sources import Source
from neverreal_training.data.walk import is_clutter, walk

Frames = dict[bytes, Path]  # by content; variety after variety, in the order of filming


def select(source: Source, root: Path) -> dict[Path, Path]:
    """Maps each path of the split to the official file that goes there."""
    chosen: dict[Path, Path] = {}
    for label, patterns in source.varieties.items():
        training, testing = (_frames(root / split, patterns) for split in ("Training", "Test"))
        if not training or not testing:
            raise NeverrealError(
                f"This is not a copy of {source.name}: it has no {label} images in "
                f"{'Test' if training else 'Training'}/{patterns[0]}. "
                "Give --from the repository, as a folder or archive."
            )
        for split, frames in _split_class(source, training, testing).items():
            chosen |= {Path(split, label, *frame.parts[-2:]): frame for frame in frames}
    return chosen


def _split_class(source: Source, training: Frames, testing: Frames) -> dict[str, list[Path]]:
    # Three-body files two of its training films among its test varieties, under other names.
    # A copy with too few other images keeps them on disk, and loading leaves them out.
    repeats = {
        frame.parent
        for digest, frame in testing.items()
        if digest in training and training[digest].parent.name != frame.parent.name
    }
    unseen = [frame for frame in testing.values() if frame.parent not in repeats]
    test = evenly(unseen if len(unseen) >= source.test else list(testing.values()), source.test)

    in_test = set(test)
    twins = [frame for digest, frame in training.items() if testing.get(digest) in in_test]
    clean = [frame for digest, frame in training.items() if testing.get(digest) not in in_test]
    # Where files are missing, `val` gives way first, down to half its share.
    least = len(clean) * source.val // (2 * source.train)
    twins = twins[: source.val // 2]
    val_count = min(source.val - len(twins), max(len(clean) - source.train, least))
    pool = evenly(clean, source.train + val_count)
    val = evenly(pool, val_count)
    return {"train": sorted(set(pool) - set(val)), "val": val + twins, "test": test}


def evenly(frames: Sequence[Path], total: int) -> list[Path]:
    """As many from each variety, spread along its film."""
    films = {name: list(film) for name, film in groupby(frames, lambda frame: frame.parent.name)}
    counts = shares({name: len(film) for name, film in films.items()}, total)
    return [frame for name, film in films.items() for frame in spread(film, counts[name])]


def shares(available: Mapping[str, int], total: int) -> dict[str, int]:
    """Equal shares of `total`; what a small variety cannot give, the others make up."""
    counts = {}
    for rank, name in enumerate(sorted(available, key=lambda name: (available[name], name))):
        counts[name] = min(available[name], total // (len(available) - rank))
        total -= counts[name]
    return counts


def spread(frames: Sequence[Path], count: int) -> list[Path]:
    """The middle frame of each of `count` equal stretches."""
    return [frames[(2 * i + 1) * len(frames) // (2 * count)] for i in range(count)]


def _frames(folder: Path, patterns: Sequence[str]) -> Frames:
    frames: Frames = {}
    varieties = (path for pattern in patterns for path in folder.glob(pattern) if path.is_dir())
    for variety in sorted(varieties, key=lambda path: path.name):
        if not is_clutter(variety.name):
            for frame in sorted(walk(variety).files, key=_film_order):
                frames.setdefault(hashlib.sha256(read_file(frame)).digest(), frame)
    return frames


def _film_order(frame: Path) -> tuple[str, int, str]:
    """Frames are named <axis of turning>_<number>_<size>.jpg, the first axis being unnamed."""
    match = re.fullmatch(r"(r\d*_)?(\d+)\D.*", frame.name)
    return (match[1] or "", int(match[2]), frame.name) if match else ("", 0, frame.name)
