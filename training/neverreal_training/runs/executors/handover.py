"""Sharing arrays between processes: one copy in the page cache, however many read it.

The file has no name, so nothing else can open it and it vanishes with the last process.
"""

import mmap
import pickle
from dataclasses import dataclass
from typing import IO, Any


@dataclass(frozen=True)
class Handover:
    """An object without its arrays, and where those lie in the file."""

    skeleton: bytes
    spans: list[slice]

    @classmethod
    def write(cls, value: object, file: IO[bytes]) -> "Handover":
        arrays: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
        spans = []
        for array in arrays:
            start = file.seek(-file.tell() % mmap.PAGESIZE, 1)
            spans.append(slice(start, start + file.write(array.raw())))
        file.flush()
        return cls(skeleton, spans)

    def read(self, descriptor: int) -> Any:
        memory = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
        return pickle.loads(self.skeleton, buffers=[memory[span] for span in self.spans])
