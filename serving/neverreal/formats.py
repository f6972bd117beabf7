"""What a request to generate holds, and the three forms its reply can take."""

import base64
import io
import zipfile
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import to_json

from neverreal.errors import InvalidRequest
from neverreal.images import Picture
from neverreal.noise import SEED_LIMIT
from neverreal.png import encode_png, sheet

MAX_COUNT = 1024

Format = Literal["png", "zip", "json"]
MEDIA_TYPES = {"png": "image/png", "zip": "application/zip", "json": "application/json"}
Shape = TypeVar("Shape", bound=BaseModel)


def whole_number(value: Any) -> Any:
    """JSON Schema counts 4.0 as an integer, and some languages write it so."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


class GenerateRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: str = Field(description="A class name, in any letter case.")
    count: int = Field(1, ge=1, le=MAX_COUNT)
    seed: int | None = Field(None, ge=0, lt=SEED_LIMIT, description="Random when left out.")
    format: Format = Field("png", description="As `png`, several images come as one sheet.")

    _whole = field_validator("count", "seed", mode="before")(whole_number)


def parse_request(given: bytes | dict[str, str]) -> GenerateRequest:
    """Reads a JSON body or the fields of a query."""
    return parse_fields(GenerateRequest, given, '{"label": "…"}')


def parse_fields(shape: type[Shape], given: bytes | dict[str, str], example: str) -> Shape:
    try:
        if isinstance(given, dict):
            return shape.model_validate(given)
        return shape.model_validate_json(given.removeprefix(b"\xef\xbb\xbf"), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise InvalidRequest(f"{first['msg']}. Send JSON such as {example}.") from None
        raise InvalidRequest(f"{str(first['loc'][0])[:80]}: {first['msg']}.") from None


def image_name(seed: int, number: int) -> str:
    return f"{seed}-{number:06d}.png"


def encode_reply(label: str, seed: int, batches: list[Picture], form: Format) -> bytes:
    if form == "png":
        pixels = batches[0] if len(batches) == 1 else np.concatenate(batches)
        return encode_png(pixels[0] if len(pixels) == 1 else sheet(pixels))
    pngs = (encode_png(picture) for batch in batches for picture in batch)
    if form == "json":
        images = [base64.b64encode(png).decode() for png in pngs]
        return to_json({"label": label, "seed": seed, "images": images})
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for number, png in enumerate(pngs):
            entry = zipfile.ZipInfo(image_name(seed, number))  # a fixed date, so replies repeat
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, png)
    return content.getvalue()
