"""Train generators and classifiers, and run the study that compares them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neverreal_training.api import Study, Training
    from neverreal_training.fakes import Fakes
    from neverreal_training.study.results import Results, read_results

__all__ = ["Fakes", "Results", "Study", "Training", "read_results"]

_HOMES = {
    "Fakes": "fakes",
    "Results": "study.results",
    "Study": "api",
    "Training": "api",
    "read_results": "study.results",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands start without torch.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
