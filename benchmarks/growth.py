"""How loading grows with the data: `python -m benchmarks.growth`.

Draws folders of JPEGs, then loads each in a fresh process. They have no splits, so the search for
duplicates and the splitting are timed too. The files are in the page cache. The small images are
loaded again through a CSV of their paths, and from a Parquet file that embeds them.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow.parquet
from PIL import Image, ImageChops

from benchmarks.record import record
from neverreal.cores import available_cores
from neverreal_training.data.listing import csv_bytes

# Name, width and height, and the number of images at 1×.
CASES = (("load", (100, 100), 4000), ("load_12mp", (4000, 3000), 24))
CLASSES = 3

LOAD = """
import json, os, pathlib, sys, time
from neverreal_training.data.load import load_dataset

started, cpu = time.perf_counter(), sum(os.times()[:4])
dataset = load_dataset(pathlib.Path(sys.argv[1]))
images = len(dataset.train) + len(dataset.val) + len(dataset.test)
print(json.dumps([images, time.perf_counter() - started, sum(os.times()[:4]) - cpu]))
"""


def draw_images(folder: Path, numbers: range, shape: tuple[int, int]) -> None:
    """Patches of colour under grain, which makes the files about as large as a camera's."""
    grain = Image.effect_noise(shape, 5).convert("RGB")

    def draw(number: int) -> None:
        patches = np.random.default_rng(number).integers(0, 256, (6, 6, 3), np.uint8)
        image = Image.fromarray(patches).resize(shape, Image.Resampling.BILINEAR)
        path = folder / f"class {number % CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(exist_ok=True)
        ImageChops.add(image, grain, offset=-128).save(path, quality=90)

    with ThreadPoolExecutor(available_cores()) as pool:
        list(pool.map(draw, numbers))


def write_tables(folder: Path, out: Path) -> dict[str, Path]:
    files = sorted(folder.glob("*/*"))
    rows = [("image", "label"), *((str(file), file.parent.name) for file in files)]
    (out / "paths.csv").write_bytes(csv_bytes(rows))
    embedded = {
        "image": [{"bytes": file.read_bytes(), "path": file.name} for file in files],
        "label": [file.parent.name for file in files],
    }
    pyarrow.parquet.write_table(pyarrow.table(embedded), out / "embedded.parquet")
    return {"_csv": out / "paths.csv", "_parquet": out / "embedded.parquet"}


def measure(data: Path, folder: Path) -> dict[str, float]:
    peak = 0
    with psutil.Popen([sys.executable, "-c", LOAD, data], stdout=subprocess.PIPE) as loader:
        while loader.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = (loader, *loader.children())
                peak = max(peak, sum(process.memory_info().rss for process in processes))
            time.sleep(0.05)
        images, seconds, cpu_seconds = json.load(loader.stdout)
    return {
        "images": images,
        "seconds": seconds,
        "cpu_seconds": round(cpu_seconds, 2),
        "cores_busy": round(cpu_seconds / seconds, 2),
        "peak_mb": round(peak / 2**20),
        "files_mb": round(sum(path.stat().st_size for path in folder.glob("*/*")) / 2**20),
    }


@click.command(help=__doc__)
@click.option("--scale", default=1.0, help="A share of the images, for a trial; not recorded.")
def main(scale: float) -> None:
    for name, shape, base in CASES:
        drawn = 0
        with tempfile.TemporaryDirectory(prefix="neverreal-growth-") as temporary:
            folder = Path(temporary, "images")
            folder.mkdir()
            for times in (1, 10):
                count = max(5 * CLASSES, round(base * times * scale))
                draw_images(folder, range(drawn, count), shape)
                drawn = count
                tables = write_tables(folder, folder.parent) if name == "load" else {}
                for form, data in {"": folder, **tables}.items():
                    figures = measure(data, folder)
                    click.echo(f"{name}{form}_{times}x on {available_cores()} cores: {figures}")
                    if scale == 1:
                        seconds = figures.pop("seconds")
                        record(f"{name}{form}_{times}x", seconds, None, "s", False, **figures)


if __name__ == "__main__":
    main()
