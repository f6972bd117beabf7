"""Letting pages from named origins call the service."""

from collections.abc import Iterable

from neverreal.api.messages import Request, Response
from neverreal.api.statuses import HttpError


class Cors:
    def __init__(self, origins: Iterable[str]) -> None:
        self._granted = {
            origin.encode(): {
                "access-control-allow-origin": origin,
                "access-control-expose-headers": "X-Seed, Retry-After, Content-Disposition",
                "vary": "Origin",
            }
            for origin in origins
        }

    def headers(self, request: Request) -> dict[str, str]:
        """For every reply, errors too, or the page could not read them."""
        return self._granted.get(request.headers.get(b"origin", b"")) or {"vary": "Origin"}

    def preflight(self, request: Request, methods: Iterable[str]) -> Response:
        if request.headers[b"origin"] not in self._granted:
            raise HttpError(403, "This origin is not allowed; name it with `serve --cors-origin`.")
        headers = {
            "access-control-allow-methods": ", ".join(methods),
            # A star covers every header but Authorization.
            "access-control-allow-headers": "Authorization, Content-Type, *",
            "access-control-max-age": "600",
        }
        return Response(b"", "", 204, headers)
