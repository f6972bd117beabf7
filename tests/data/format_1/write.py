"""Writes folders that today's rules read otherwise, and what commit e663ad7 made of them.

Run it from this checkout with that commit's packages first on PYTHONPATH.
"""

import hashlib
import io
import json
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from neverreal_training.data.load import load_dataset
from tests.serving.pictures import saved
from tests.serving.scans import png16, tiff

HERE = Path(__file__).parent


def summary(dataset):
    parts = (dataset.train, dataset.val, dataset.test)
    return {
        "fingerprint": dataset.fingerprint,
        "classes": list(dataset.classes),
        "labels": [part.labels.tolist() for part in parts],
        "groups": [part.groups.tolist() for part in parts],
        "pixels": [hashlib.sha256(part.pixels.tobytes()).hexdigest() for part in parts],
    }


def files():
    random = np.random.default_rng(0)

    def noise():
        return random.integers(0, 256, (8, 8), np.uint8)

    def png(values, **options):
        return saved(Image.fromarray(values), "PNG", **options)

    for label in ("sick", "well"):
        for patient in range(6):
            for number in range(1 + patient * (label == "sick")):
                yield f"patients/{label}/p{patient + (label == 'well')}/{number}.png", png(noise())
        for number in range(6):
            values = noise()
            yield f"copies/{label}/{number}.png", png(values)
            yield f"copies/{label}/{number} mirrored.png", png(values[:, ::-1])
            yield f"copies/{label}/{number}_mask.png", png(np.tri(8, k=number, dtype=bool))
            yield f"scans/{label}/{number}.png", png16(noise().astype(int) * 16)
        text = PngImagePlugin.PngInfo()
        text.add_text("notes", "x" * 2**21, zip=True)
        odd = {
            "white.png": png(np.dstack([np.full((8, 8), 255, np.uint8), noise()])),
            "text.png": png(noise(), pnginfo=text),
            "cut.jpg": saved(Image.fromarray(noise()), "JPEG", progressive=True)[:-2],
            "twelve.tif": tiff(noise().astype(np.uint16) * 16, bits=12),
            "inverted.tif": tiff(noise().astype(np.uint16) * 257, tags={262: [0]}),
            "signed.tif": tiff(noise().astype(np.int16) - 99, ">", deflate=True),
            "bytes.tif": tiff(noise().astype(np.int8)),
            "turned.tif": tiff(noise().astype(np.float32) * 9, tags={274: [6]}),
            "double.tif": tiff(noise() / 255),
            "bands.tif": tiff(np.dstack([noise() for _ in range(5)]), planes=True),
        }
        yield from ((f"scans/{label}/{name}", content) for name, content in odd.items())
    for number in range(5):
        for folder in ("train2017/a", "val2017/a"):
            yield f"years/{folder}/{number}.png", png(noise())
        for folder in ("A", "a", "b"):
            yield f"letters/{folder}/{number}.png", png(noise())
        for folder in ("00000", "00001"):
            yield f"shards/{folder}/img{folder}00{number}.png", png(noise())
    labels = [[f"0000{i}/img0000{i}00{n}.png", (i + n) % 2] for i in range(2) for n in range(5)]
    yield "shards/dataset.json", json.dumps({"labels": labels}).encode()


if __name__ == "__main__":
    with tarfile.open(HERE / "folders.tar.xz", "w:xz") as archive:
        for name, content in files():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    with tempfile.TemporaryDirectory() as folder, tarfile.open(HERE / "folders.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        read = {path.name: summary(load_dataset(path)) for path in sorted(Path(folder).iterdir())}
    (HERE / "released.json").write_text(json.dumps(read) + "\n")
