"""Small drawn data sets, and the real archives where they are at hand."""

import os
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

# Test processes run side by side, and torch's threads would spin while they wait for a core.
os.environ["OMP_NUM_THREADS"] = "1"

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
COLOURS = {"apple": (200, 30, 40), "banana": (235, 210, 60), "orange": (245, 130, 20)}


def draw(label, seed, size=64):
    """A shape on white. Its colour tells the class; place, size and spots differ by seed."""
    random = np.random.default_rng([zlib.crc32(os.fsencode(label)), seed])
    base = COLOURS.get(label) or np.random.default_rng(zlib.crc32(os.fsencode(label))).integers(
        0, 220, 3
    )
    colour = np.clip(base + random.integers(-15, 16, 3), 0, 255)
    centre = random.uniform(0.42, 0.58, 2) * size
    radius = random.uniform(0.25, 0.4, 2) * size * (1, 0.5 if label == "banana" else 1)
    image = Image.new("RGB", (size, size), "white")
    pen = ImageDraw.Draw(image)
    pen.ellipse([*(centre - radius), *(centre + radius)], fill=tuple(colour.tolist()))
    for spot in centre + random.uniform(-0.5, 0.5, (3, 2)) * radius:
        pen.ellipse([*(spot - size / 20), *(spot + size / 20)], fill=tuple((colour // 2).tolist()))
    return image


def draw_folder(root, counts, first_seed=0):
    """Fills folders such as {"train/apple": 12, "train/pear/tree 1": 3} with different PNGs."""
    seed = first_seed
    for folder, count in counts.items():
        parts = Path(folder).parts
        label = next((part for part in parts if part.lower() in COLOURS), parts[-1]).lower()
        (root / folder).mkdir(parents=True, exist_ok=True)
        for _ in range(count):
            draw(label, seed).save(root / folder / f"{seed}.png", compress_level=1)
            seed += 1
    return root


@pytest.fixture(scope="session", name="draw")
def draw_fixture():
    return draw


@pytest.fixture(scope="session", name="draw_folder")
def draw_folder_fixture():
    return draw_folder


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    """Apple, banana and orange, 16 / 4 / 10 of each. Shared between tests: do not change it."""
    counts = {"train": 16, "val": 4, "test": 10}
    return draw_folder(
        tmp_path_factory.mktemp("drawn") / "tiny",
        {f"{split}/{label}": count for split, count in counts.items() for label in COLOURS},
    )


@pytest.fixture(scope="session")
def tiny_dataset(tiny_folder):
    from neverreal_training.data.load import load_dataset

    return load_dataset(tiny_folder)


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real photographs are not beside this checkout")
    return SHARED_DATA
