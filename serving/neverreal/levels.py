"""The intensity scale of a data set."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Levels:
    """The stored values that are shown as 0 and as 255, in place of the range a file declares."""

    black: float
    white: float
    deep: bool = True  # for images of more than 8 bits a sample; otherwise for the others

    def __post_init__(self) -> None:
        if not -math.inf < self.black < self.white < math.inf:
            raise ValueError("black must be below white, and both finite")
