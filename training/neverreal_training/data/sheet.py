"""Some images of each class, as the networks will see them."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from neverreal_training.data.dataset import Dataset

COLUMNS = 12
_GAP = 4
_CAPTION = 22
_MARK = ("Software", "neverreal check")


def is_sheet(path: Path) -> bool:
    """Only these are overwritten, since the name may be a photograph's."""
    with path.open("rb") as file:
        head = file.read(200)
    return not head or "\0".join(_MARK).encode() in head


def class_sheet(dataset: Dataset) -> bytes:
    """A PNG with a captioned row of training images for each class, spread over its groups."""
    from matplotlib import get_data_path

    font = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 13)
    train = dataset.train
    step = train.pixels.shape[1] + _GAP
    # Grey, so that a white or a black picture shows as one.
    sheet = Image.new(
        "RGB", (COLUMNS * step + _GAP, len(dataset.classes) * (step + _CAPTION)), "#ddd"
    )
    pen = ImageDraw.Draw(sheet)
    for label, name in enumerate(dataset.classes):
        (rows,) = np.nonzero(train.labels == label)
        top = label * (step + _CAPTION)
        pen.text((_GAP, top + _GAP), f"{name[:80]} ({len(rows):,} to train on)", "black", font)
        for column, index in enumerate(np.linspace(0, len(rows) - 1, min(COLUMNS, len(rows)))):
            picture = Image.fromarray(train.pixels[rows[round(index)]])
            sheet.paste(picture, (_GAP + column * step, top + _CAPTION))
    content = io.BytesIO()
    text = PngInfo()
    text.add_text(*_MARK)
    sheet.save(content, "PNG", pnginfo=text)
    return content.getvalue()
