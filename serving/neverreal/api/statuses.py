"""The HTTP status of each error, for our service and for the TorchServe handlers."""

from collections.abc import Mapping

from neverreal.errors import InvalidRequest, NeverrealError, Unavailable
from neverreal.images import ImageError, ImageTooLarge, NotAnImage

_STATUSES = {
    ImageError: 400,
    ImageTooLarge: 413,
    NotAnImage: 415,
    InvalidRequest: 422,
    Unavailable: 503,
}


class HttpError(NeverrealError):
    """A refusal that only HTTP has a name for."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self.headers = headers


def status_of(error: NeverrealError) -> int:
    return error.status if isinstance(error, HttpError) else _STATUSES.get(type(error), 500)
