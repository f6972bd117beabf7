"""Pictures to upload: a generated object on clutter with the spectrum of a photograph."""

import io

import numpy as np
from PIL import Image

from neverreal import Model

BOUNDARY = "neverreal-benchmark-boundary"
FORM_TYPE = f"multipart/form-data; boundary={BOUNDARY}"


def photograph(model: Model, seed: int, width: int = 500, height: int = 375) -> bytes:
    """A JPEG. At 500×375 these average about 27 kB, as photographs of fruit from the web do."""
    random = np.random.default_rng(seed)
    levels = np.full((height, width, 3), random.uniform(80, 180, 3), np.float32)
    for scale in (128, 32, 8, 2):
        shape = (height // scale + 2, width // scale + 2, 3)
        layer = Image.fromarray(random.integers(0, 256, shape, np.uint8))
        smooth = np.asarray(layer.resize((width, height), Image.Resampling.BICUBIC), np.float32)
        levels += (smooth - 128) * float(random.uniform(0.01, 0.05) * scale**0.55)
    picture = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    fake = Image.fromarray(model.generate(model.classes[seed % len(model.classes)], seed=seed)[0])
    side = int(height * random.uniform(0.5, 0.9))
    corner = (int(random.integers(width - side)), int(random.integers(height - side)))
    fake = fake.resize((side, side), Image.Resampling.BICUBIC)
    picture.paste(fake, corner, fake.convert("L").point(lambda level: 255 * (level < 235)))
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=85)
    return content.getvalue()


def as_form(image: bytes) -> bytes:
    head = (
        f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="file"; filename="photo.jpg"\r\n'
        "Content-Type: image/jpeg\r\n\r\n"
    )
    return head.encode() + image + f"\r\n--{BOUNDARY}--\r\n".encode()
