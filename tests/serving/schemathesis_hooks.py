"""A schema cannot say that bytes are an image, so Schemathesis is given real ones."""

import base64
import io

import schemathesis
from hypothesis import strategies as st
from PIL import Image


def png(width, height, level):
    content = io.BytesIO()
    Image.new("L", (width, height), level).save(content, "PNG")
    return content.getvalue()


sides = st.integers(1, 99)
pngs = st.builds(png, sides, sides, st.integers(0, 255))
schemathesis.openapi.media_type("image/png", pngs)
schemathesis.openapi.format("base64-image", pngs.map(lambda each: base64.b64encode(each).decode()))
