"""Binding the classes to the weights, so that a changed list is refused instead of mislabelling.

Each network's file ends with the digest of the class names in order, in a place that its format
sets aside for notes. It can be checked without a runtime.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Sequence

_KEY = b"classes_sha256"


def bind(name: str, content: bytes, classes: Sequence[str]) -> bytes:
    """A network's `.onnx` or `.pt` file, marked as belonging to these classes."""
    if is_bound(content, classes):
        return content
    if name.endswith(".onnx"):
        # Protobuf messages merge when joined. This is one more entry of ModelProto.metadata_props.
        return content + _field(14, _field(1, _KEY) + _field(2, _digest(classes)))
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = _KEY + b"=" + _digest(classes)
    return file.getvalue()


def is_bound(content: bytes, classes: Sequence[str]) -> bool:
    return content.endswith(_digest(classes))


def _digest(classes: Sequence[str]) -> bytes:
    return hashlib.sha256(json.dumps(list(classes)).encode()).hexdigest().encode()


def _field(number: int, value: bytes) -> bytes:
    """A protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(value)]) + value
