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
    rare_only: bool = False  # fakes for the small classes alone; it runs only where there are any


ARMS = {
    arm.name: arm
    for arm in (
        Arm("real", "Photographs", "classifier", True, False, "#22262b", "o"),
        Arm("synthetic", "Fakes only", "classifier", False, True, "#d55e00", "D", "real"),
        Arm("mixed", "Photographs + fakes", "classifier", True, True, "#0072b2", "s", "real"),
        Arm(
            "topped_up",
            "Rare classes topped up",
            "classifier",
            True,
            True,
            "#009e73",
            "v",
            "real",
            True,
        ),
        Arm("probe", "Probe, photographs", "probe", True, False, "#8b9097", "^"),
        Arm("probe_synthetic", "Probe, fakes only", "probe", False, True, "#e69f00", "D", "probe"),
        Arm("probe_mixed", "Probe, both", "probe", True, True, "#56b4e9", "s", "probe"),
    )
}
