"""Decoding many files on all cores, into one array."""

import errno
import hashlib
import os
import signal
import stat
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
from PIL import Image

from neverreal import images, samples
from neverreal.cores import available_cores
from neverreal.errors import NeverrealError
from neverreal.levels import Levels
from neverreal_training.data.dataset import Pixels
from neverreal_training.data.entries import Stored
from neverreal_training.data.wording import storable

MAX_FILE_BYTES = 256 * 2**20
# Files are compared at one side, so that the splits do not depend on the side asked for.
COMPARED_SIDE = 64
GREY_SIDE = 32
# Small files spend much of their time holding the GIL; from here on processes repay their start.
PROCESSES_FROM = 4000
DARK_BELOW = 64
_BLANK_WITHIN = 2
_BATCH_BYTES = 2**22
# These say nothing about the file, so going on would leave out good images.
_MACHINE_FAULTS = (errno.ENOMEM, errno.EMFILE, errno.ENFILE)

Progress = Callable[[int, int], None]  # files done, files in all


class Extent(NamedTuple):
    """The stored values that an image uses."""

    low: float
    high: float
    white: int | None  # as its file declares it
    deep: bool


@dataclass(frozen=True, slots=True)
class Identity:
    file: bytes  # SHA-256 of the file
    picture: bytes  # equal for the same pixels, however they were saved
    thumbnail: bytes  # 16 × 16 RGB
    grey: bytes  # GREY_SIDE × GREY_SIDE, stretched, so that no padding shows in it
    side: int  # the original's longer one
    blank: bool
    extent: Extent | None  # None for an 8-bit image that is not dark


class Decoder(NamedTuple):
    levels: Levels | None = None
    open: Callable[[bytes], Image.Image] = images.open_image


def read_images(
    stored: Sequence[Stored], side: int, decoder: Decoder, progress: Progress | None = None
) -> tuple[Pixels, list[Identity | str]]:
    """A row and an identity for each image; for an unreadable one, the reason in their place."""
    return _read_all(stored, side, decoder, progress, identify=True)


def read_pixels(
    stored: Sequence[Stored], side: int, decoder: Decoder, progress: Progress | None = None
) -> Pixels:
    """For images that have been read once already."""
    pixels, problems = _read_all(stored, side, decoder, progress, identify=False)
    if problems:
        raise NeverrealError(f"A file changed while it was being read; run again. {problems[0]}")
    return pixels


def _read_all(
    stored: Sequence[Stored], side: int, decoder: Decoder, progress: Progress | None, identify: bool
) -> tuple[Pixels, list[Identity | str]]:
    workers = available_cores()
    step = max(1, min(128, _BATCH_BYTES // (3 * side**2), len(stored) // (8 * workers)))
    starts = range(0, len(stored), step)
    outcomes: list[Identity | str] = []
    pool = _pool(workers, len(stored))
    try:
        pixels = np.empty((len(stored), side, side, 3), np.uint8)
        batches = (stored[start : start + step] for start in starts)
        done = pool.map(_read_batch, batches, repeat(side), repeat(decoder), repeat(identify))
        for start, (rows, identities) in zip(starts, done, strict=True):
            pixels[start : start + step] = rows
            outcomes += identities
            if progress:
                progress(start + len(rows), len(stored))
    except BrokenExecutor as error:
        raise NeverrealError(
            "A process that reads images was killed, probably for memory: "
            "free some, or shrink the largest images."
        ) from error
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "start new thread" not in str(error):
            raise
        raise NeverrealError(
            f"Ran out of memory while reading {storable(str(error)) or 'the images'}: "
            "free some, or shrink the largest images."
            if isinstance(error, _NoMemoryFor)
            else "Ran out of memory while reading the images: free some, or lower --size."
        ) from error
    finally:
        pool.shutdown()
    return pixels, outcomes


class _NoMemoryFor(MemoryError):
    """Its message is the file's name."""


def _pool(workers: int, files: int) -> Executor:
    if workers == 1 or files < PROCESSES_FROM:
        return ThreadPoolExecutor(workers)
    # Unlike multiprocessing, loky neither forks our threads nor runs the caller's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(),))


def _follow_parent(parent: int) -> None:
    """Ctrl-C is the parent's to report, and a killed parent must leave no worker behind."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _read_batch(
    batch: Sequence[Stored], side: int, decoder: Decoder, identify: bool
) -> tuple[Pixels, list[Identity | str]]:
    rows = np.zeros((len(batch), side, side, 3), np.uint8)
    outcomes: list[Identity | str] = []
    for row, stored in zip(rows, batch, strict=True):
        try:
            data = read_file(Path(stored.file), stored.span)
            if identify:
                identity, compared = _identified(data, decoder)
            if identify and side == COMPARED_SIDE:
                row[:] = compared
            else:
                row[:] = images.square(decoder.open(data), side, decoder.levels)
        except NeverrealError as error:
            outcomes.append(str(error))
        except MemoryError:
            raise _NoMemoryFor(Path(stored.file).name if not stored.span else "") from None
        else:
            outcomes += [identity] if identify else []
    return rows, outcomes


def _identified(data: bytes, decoder: Decoder) -> tuple[Identity, Pixels]:
    image = decoder.open(data)
    deep, side = samples.is_deep(image), max(image.size)
    picture = images.shrunk(image, COMPARED_SIDE, decoder.levels)
    fitted = np.asarray(picture)
    compared = images.padded(fitted, COMPARED_SIDE)
    extent = None
    if decoder.levels is None and (deep or fitted.max() < DARK_BELOW):
        image = decoder.open(data)
        image.draft("RGB", (512, 512))
        with images.explaining(image):
            stored = samples.samples_of(image)
        extent = Extent(*stored.extent(), stored.white, deep)
    whole = picture if compared is fitted else Image.fromarray(compared)
    grey = picture.convert("L").resize((GREY_SIDE,) * 2, Image.Resampling.BOX)
    identity = Identity(
        file=hashlib.sha256(data).digest(),
        picture=hashlib.sha256(compared.data).digest(),
        thumbnail=whole.reduce(4).tobytes(),
        grey=grey.tobytes(),
        side=side,
        blank=_is_even(grey) and all(map(_is_even, picture.split())),
        extent=extent,
    )
    return identity, compared


def _is_even(band: Image.Image) -> bool:
    low, high = cast(tuple[int, int], band.getextrema())
    return high - low <= _BLANK_WITHIN


def read_file(path: Path, span: tuple[int, int] | None = None) -> bytes:
    try:
        status = path.stat()
        start, length = span or (0, status.st_size)
        if not stat.S_ISREG(status.st_mode):
            raise NeverrealError("It is not an ordinary file.")
        if length > MAX_FILE_BYTES:
            raise NeverrealError(f"It is larger than {MAX_FILE_BYTES >> 20} MB.")
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)
    except OSError as error:
        if error.errno in _MACHINE_FAULTS:
            raise
        broken = path.is_symlink() and isinstance(error, FileNotFoundError)
        raise NeverrealError("It is a broken link." if broken else f"{error.strerror}.") from error


def reorder(pixels: Pixels, order: Sequence[int]) -> Pixels:
    """`pixels[order]`, done in place because a copy would double the peak memory."""
    row_at = list(range(len(pixels)))
    place_of = list(range(len(pixels)))
    for place, row in enumerate(order):
        other = place_of[row]
        if other != place:
            pixels[place], pixels[other] = pixels[other], pixels[place].copy()
            row_at[other] = row_at[place]
            place_of[row_at[place]] = other
    return pixels[: len(order)]
