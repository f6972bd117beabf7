"""What every page shares. A page is one file that needs no network and runs no script."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from neverreal_training.report import tables


def environment() -> Environment:
    made = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {
        "percent": tables.percent,
        "points": tables.points,
        "count": "{:,}".format,
        "svg": lambda content: _data_url("image/svg+xml", content),
        "photograph": lambda pixels: picture(Image.fromarray(pixels), quality=85),
        "heat": _heat_map,
        "mistakes": _commonest_mistakes,
    }
    return made


def _heat_map(confusion: Sequence[Sequence[int]]) -> str:
    counts = np.array(confusion)
    # The square root keeps rare mistakes visible beside a full diagonal.
    strength = np.sqrt(counts / counts.sum(1, keepdims=True).clip(min=1))
    return picture(Image.fromarray((255 - 225 * strength).astype(np.uint8)), lossless=True)


def _commonest_mistakes(confusion: Sequence[Sequence[int]]) -> list[tuple[int, int, int]]:
    mistakes = [
        (truth, answer, count)
        for truth, row in enumerate(confusion)
        for answer, count in enumerate(row)
        if count and truth != answer
    ]
    return sorted(mistakes, key=lambda mistake: -mistake[2])[:5]


def picture(image: Image.Image, **options: int) -> str:
    content = io.BytesIO()
    image.save(content, "WEBP", **options)
    return _data_url("image/webp", content.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
