"""The HTTP status of each error, for our service and for the TorchServe handlers."""

from neverreal.errors import InvalidRequest, NeverrealError, Unavailable
from neverreal.images import ImageError, ImageTooLarge, NotAnImage

_STATUSES = {
    ImageError: 400,
    ImageTooLarge: 413,
    NotAnImage: 415,
    InvalidRequest: 422,
    Unavailable: 503,
}


def status_of(error: NeverrealError) -> int:
    return _STATUSES.get(type(error), 500)
