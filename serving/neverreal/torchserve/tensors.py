"""What passes between the HTTP layer and its TorchServe workers."""

import json
import math

import numpy as np
from numpy.typing import NDArray

DESCRIBE = "describe"  # in place of a network's name, asks for the worker's device and timings
# CUDA_VISIBLE_DEVICES reaches the workers under this name: TorchServe's Java dies of a UUID in it.
VISIBLE_GPUS = "NEVERREAL_VISIBLE_GPUS"


def pack(name: str, *arrays: NDArray) -> bytes:
    """A line of JSON with the name, types and shapes, then each array's bytes."""
    header = json.dumps([name, [(array.dtype.str, array.shape) for array in arrays]])
    return b"".join([header.encode(), b"\n", *(array.tobytes() for array in arrays)])


def unpack(message: bytes | bytearray) -> tuple[str, list[NDArray]]:
    offset = message.index(b"\n") + 1
    name, layouts = json.loads(message[:offset])
    arrays = []
    for dtype, shape in layouts:
        flat = np.frombuffer(message, dtype, math.prod(shape), offset)
        arrays.append(flat.reshape(shape).copy())  # the copy is aligned
        offset += arrays[-1].nbytes
    return name, arrays
