"""The table of generator families."""

from neverreal_training.generators.family import Family
from neverreal_training.generators.guided.family import GUIDED
from neverreal_training.generators.scratch.family import SCRATCH

FAMILIES: dict[str, Family] = {"scratch": SCRATCH, "guided": GUIDED}
