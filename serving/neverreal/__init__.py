"""Generate and classify images with a trained neverreal model."""

from typing import TYPE_CHECKING, Any

from neverreal.errors import NeverrealError

if TYPE_CHECKING:
    from neverreal.model import Model, Prediction, load

__all__ = ["Model", "NeverrealError", "Prediction", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `neverreal --help` does not wait for NumPy.
    if name in __all__:
        from neverreal import model

        return getattr(model, name)
    raise AttributeError(f"module 'neverreal' has no attribute {name!r}")
