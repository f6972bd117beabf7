"""A schema cannot say that a form's bytes are an image, so Schemathesis is given real ones."""

import io

import schemathesis
from hypothesis import strategies as st
from PIL import Image


def png(width, height, level):
    content = io.BytesIO()
    Image.new("L", (width, height), level).save(content, "PNG")
    return content.getvalue()


sides = st.integers(1, 99)
schemathesis.openapi.media_type("image/png", st.builds(png, sides, sides, st.integers(0, 255)))
