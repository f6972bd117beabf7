"""Decoding many files on all cores, into one array."""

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

import numpy as np
from PIL import Image

from neverreal.cores import available_cores
from neverreal.errors import NeverrealError
from neverreal.images import decode
from neverreal_training.data.dataset import Pixels

MAX_FILE_BYTES = 256 * 2**20
# Files are compared at one size, so that the splits do not depend on the size asked for.
COMPARED_SIZE = 64
# Small files spend much of their time holding the GIL; from here on processes repay their start.
PROCESSES_FROM = 4000

Progress = Callable[[int, int], None]  # files done, files in all


@dataclass(frozen=True, slots=True)
class Identity:
    file: bytes  # SHA-256 of the file
    picture: bytes  # equal for the same pixels, however they were saved
    thumbnail: bytes  # 16 × 16 RGB


def read_images(
    paths: Sequence[Path], size: int, progress: Progress | None = None
) -> tuple[Pixels, list[Identity | str]]:
    """A row and an identity for each path; for an unreadable one, the reason in their place."""
    workers = available_cores()
    step = max(1, min(128, len(paths) // (8 * workers)))
    batches = [[str(path) for path in paths[i : i + step]] for i in range(0, len(paths), step)]
    pixels = np.empty((len(paths), size, size, 3), np.uint8)
    outcomes: list[Identity | str] = []
    pool = _pool(workers, len(paths))
    try:
        for rows, identities in pool.map(_read_batch, batches, repeat(size)):
            pixels[len(outcomes) : len(outcomes) + len(rows)] = rows
            outcomes += identities
            if progress:
                progress(len(outcomes), len(paths))
    except BrokenExecutor as error:
        raise NeverrealError(
            "A process that reads images was killed, probably for memory: "
            "free some, or shrink the largest images."
        ) from error
    finally:
        pool.shutdown()
    return pixels, outcomes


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


def _read_batch(paths: list[str], size: int) -> tuple[Pixels, list[Identity | str]]:
    rows = np.zeros((len(paths), size, size, 3), np.uint8)
    outcomes: list[Identity | str] = []
    for row, path in zip(rows, paths, strict=True):
        try:
            data = read_file(Path(path))
            row[:] = decode(data, size)
            compared = row if size == COMPARED_SIZE else decode(data, COMPARED_SIZE)
        except NeverrealError as error:
            outcomes.append(str(error))
            continue
        outcomes.append(
            Identity(
                file=hashlib.sha256(data).digest(),
                picture=hashlib.sha256(compared.tobytes()).digest(),
                thumbnail=Image.fromarray(compared).reduce(4).tobytes(),
            )
        )
    return rows, outcomes


def read_file(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise NeverrealError("It is not an ordinary file.")
        if status.st_size > MAX_FILE_BYTES:
            raise NeverrealError(f"It is larger than {MAX_FILE_BYTES >> 20} MB.")
        return path.read_bytes()
    except OSError as error:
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
