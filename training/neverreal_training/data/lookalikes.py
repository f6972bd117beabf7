"""Pictures of one specimen: another exposure or frame, or a mirrored or turned copy."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from neverreal_training.data.dataset import Indices
from neverreal_training.data.photos import Photo
from neverreal_training.data.reading import GREY_SIDE

Floats = NDArray[np.float32]
Pair = tuple[Photo, Photo]

# Distances are 1 − correlation of fine structure, under the best of the 8 flips and turns.
_COPY = 0.01
# A pair counts by how far it stands out from its images' other neighbours, because unrelated
# leaves lie 0.7 apart and unrelated hand signs 0.2.
_NEIGHBOURS = 24
_CLOSE, _CLOSE_RATIO = 0.12, 0.18
# The largest ratio, and the odds that a stranger is so near. The second holds where most images
# have a twin by the first, since a twin that is missed then costs more than a stranger let in.
_DISTANT = ((0.6, 1e-4), (0.7, 0.03))
# A few distant pairs share only a frame or an outline. In this share of a class, they are twins.
_COMMON = 0.15
_FREQUENCIES = 16
# Every pair within a block is compared, so time grows with the images and not with their square.
_BLOCK, _BLOCK_ACROSS_CLASSES = 1500, 200
_CACHED_ROWS = 64


def lookalike_pairs(photos: Sequence[Photo]) -> list[Pair]:
    """Each is the first photo of its picture."""
    photos = list({photo.identity.picture: photo for photo in reversed(photos)}.values())[::-1]
    photos = [photo for photo in photos if not photo.identity.blank]
    if len(photos) < 2:
        return []
    spectra = _spectra(photos)
    rows = np.arange(len(photos))
    labels = np.unique([photo.label for photo in photos], return_inverse=True)[1]
    blocks = list(_blocks(rows, labels, spectra, _BLOCK))
    if len(blocks) > 1:
        blocks += _blocks(rows, np.zeros_like(labels), spectra, _BLOCK_ACROSS_CLASSES)
    close, distant = (
        np.concatenate([block[pairs] for block, pairs in zip(blocks, found, strict=True)])
        for found in zip(*(_pairs(spectra[block]) for block in blocks), strict=True)
    )
    linked = np.isin(rows, np.concatenate([close, distant]))
    common = np.bincount(labels, linked) >= _COMMON * np.bincount(labels)
    pairs = np.concatenate([close, distant[common[labels[distant]].all(axis=1)]])
    return [(photos[one], photos[other]) for one, other in np.unique(np.sort(pairs), axis=0)]


def _spectra(photos: Sequence[Photo]) -> Floats:
    """Cosine transforms of each image's local contrast, which lighting hardly changes."""
    from scipy.fft import dct
    from scipy.ndimage import gaussian_filter1d

    identity = np.eye(GREY_SIDE, dtype=np.float32)
    blur, wide = (gaussian_filter1d(identity, sigma, axis=0) for sigma in (2, 3))
    cosines = dct(identity, axis=0, norm="ortho")[:_FREQUENCIES]
    spectra = np.empty((len(photos), _FREQUENCIES, _FREQUENCIES), np.float32)
    for start in range(0, len(photos), 256):
        greys = b"".join(photo.identity.grey for photo in photos[start : start + 256])
        light = np.log(np.frombuffer(greys, np.uint8).reshape(-1, *identity.shape) + np.float32(8))
        contrast = light - blur @ light @ blur.T
        energy = np.sqrt(wide @ np.square(contrast) @ wide.T)
        contrast /= energy + 0.5 * energy.mean(axis=(1, 2), keepdims=True) + 1e-3
        spectra[start : start + 256] = cosines @ contrast @ cosines.T
    spectra[:, 0, 0] = 0
    _normalise(spectra)
    # What all images share, such as a cell in the middle or a tile's edges, counts for less.
    power = np.einsum("nij,nij->ij", spectra, spectra)
    spectra /= np.sqrt(power + power.T + 0.6 * power.mean() + 1e-9)
    _normalise(spectra)
    return spectra


def _normalise(spectra: Floats) -> None:
    spectra /= np.sqrt(np.einsum("nij,nij->n", spectra, spectra))[:, None, None] + 1e-9


def _blocks(rows: Indices, labels: Indices, spectra: Floats, most: int) -> Iterator[Indices]:
    """Halves by class, and then along the direction in which the images differ most."""
    if len(rows) <= most:
        yield rows
        return
    classes = np.unique(labels[rows])
    if len(classes) > 1:
        first = labels[rows] < classes[len(classes) // 2]
    else:
        coarse = np.abs(spectra[rows, :8, :8])  # a flip changes only signs, and a turn transposes
        points = (coarse + coarse.swapaxes(1, 2)).reshape(len(rows), -1)
        points -= points.mean(axis=0)
        along = points @ np.linalg.eigh(points.T @ points)[1][:, -1]
        first = np.argsort(np.argsort(along, kind="stable")) < len(rows) // 2
    yield from _blocks(rows[first], labels, spectra, most)
    yield from _blocks(rows[~first], labels, spectra, most)


def _pairs(spectra: Floats) -> tuple[Indices, Indices]:
    """The close pairs and the distant ones."""
    count = len(spectra)
    distances = _distances(spectra)
    most = max(1, min(_NEIGHBOURS, count - 1))
    neighbours = np.argpartition(distances, most - 1, axis=1)[:, :most]
    near = np.take_along_axis(distances, neighbours, axis=1)
    close, distant = near <= _COPY, np.zeros_like(near, bool)
    rank = min(_NEIGHBOURS, count // 2)
    if rank >= 6:
        ordered = np.sort(near, axis=1)
        far = ordered[:, rank - 1]
        ratio = near / np.minimum(far[:, None], far[neighbours])
        # Strangers within a distance grow in number as this power of it.
        growth = np.median(np.log(far / ordered[:, rank // 3 - 1]))
        dimension = np.log(rank / (rank // 3)) / max(growth, 1e-3)
        close |= (near <= _CLOSE) & (ratio <= _CLOSE_RATIO)
        for most_ratio, by_chance in _DISTANT:
            distant = ratio <= min(most_ratio, (by_chance / rank) ** (1 / dimension))
            if (close | distant).any(axis=1).mean() < 0.5:
                break

    def listed(found: NDArray[np.bool_]) -> Indices:
        return np.stack([np.nonzero(found)[0], neighbours[found]], axis=1)

    return listed(close), listed(distant)


def _distances(spectra: Floats) -> Floats:
    """A flip negates the odd frequencies along its axis, so four products serve all four flips."""
    ours = _by_parity(spectra)
    best = np.full((len(spectra), len(spectra)), -1, np.float32)
    for theirs in (ours, _by_parity(spectra.swapaxes(1, 2))):
        for start in range(0, len(spectra), _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            even, across, down, both = ours[:, rows] @ theirs.swapaxes(1, 2)
            np.maximum(best[rows], even + both + np.abs(across + down), out=best[rows])
            np.maximum(best[rows], even - both + np.abs(across - down), out=best[rows])
    np.fill_diagonal(best, -np.inf)
    return np.maximum(np.subtract(1, best, out=best), 1e-6, out=best)


def _by_parity(spectra: Floats) -> Floats:
    parts = [spectra[:, down::2, across::2] for down in (0, 1) for across in (0, 1)]
    return np.stack(parts).reshape(4, len(spectra), -1)
