"""Seeds, and the noise that makes image `i` of a seed the same however it is asked for."""

import operator
import secrets

import numpy as np
from numpy.typing import NDArray

from neverreal.errors import InvalidRequest

SEED_LIMIT = 2**64
_BLOCK = 64  # images that share one random stream; changing it changes every seed's images


def resolve_seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbits(32)  # short to type, and exact in JavaScript
    if not 0 <= operator.index(seed) < SEED_LIMIT:
        raise InvalidRequest(f"The seed is {seed}; choose one from 0 to 2**64 - 1.")
    return int(seed)


def noise(seed: int, images: range, width: int) -> NDArray[np.float32]:
    """One standard normal row for each of the consecutive `images`."""
    rows = []
    for block in range(images.start // _BLOCK, (images.stop - 1) // _BLOCK + 1):
        first = block * _BLOCK
        # RandomState, unlike Generator, promises the same numbers in every NumPy release.
        bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(block,)))
        drawn = np.random.RandomState(bits).standard_normal(
            (min(_BLOCK, images.stop - first), width)
        )
        rows.append(drawn[max(0, images.start - first) :])
    return np.concatenate(rows, dtype=np.float32)
