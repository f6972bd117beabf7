"""Small pictures with no two alike, and what a loaded data set holds."""

import numpy as np
from PIL import Image

from neverreal_training.data.listing import listed


def texture(seed, side=48):
    patches = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
    return Image.fromarray(patches).resize((side, side), Image.Resampling.BICUBIC)


def write(root, files):
    """Takes {name: image, bytes or text}."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image.Image):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def textures(root, names):
    return write(root, {name: texture(seed) for seed, name in enumerate(names)})


def places(dataset):
    return {image.path: image for image in listed(dataset)}


def parted(dataset, specimen_of):
    """The specimens that lie on both sides of the split."""
    return {*map(specimen_of, dataset.train.paths)} & {*map(specimen_of, dataset.test.paths)}


def said(dataset):
    return "\n".join(dataset.warnings)


def counts(images):
    return np.bincount(images.labels).tolist()
