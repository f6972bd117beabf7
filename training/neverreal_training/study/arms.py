"""The table of arms: what each learns from, and what it is compared with."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Arm:
    name: str
    title: str
    learner: Literal["classifier", "probe"]  # the kind of its jobs
    photographs: bool
    fakes: bool
    colour: str  # Okabe and Ito's, with a marker, so that no reader depends on hue
    marker: str
    baseline: str | None = None  # the same learner without fakes


ARMS = {
    arm.name: arm
    for arm in (
        Arm("real", "Photographs", "classifier", True, False, "#22262b", "o"),
        Arm("synthetic", "Fakes only", "classifier", False, True, "#d55e00", "D", "real"),
        Arm("mixed", "Photographs + fakes", "classifier", True, True, "#0072b2", "s", "real"),
        Arm("probe", "Pretrained probe", "probe", True, False, "#8b9097", "^"),
    )
}
