"""Every request's path through route, key, errors, metrics and log."""

import hashlib
import hmac
import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import unquote

from neverreal.api.cors import Cors
from neverreal.api.engine import Engine
from neverreal.api.limits import Claim
from neverreal.api.messages import Request, Response, json_response
from neverreal.api.metrics import CALLER_LEFT, OTHER_ROUTE
from neverreal.api.routes import Route, routes
from neverreal.api.settings import Settings
from neverreal.api.statuses import HttpError, status_of
from neverreal.errors import NeverrealError, Unavailable

logger = logging.getLogger(__name__)


class Service:
    """A connection calls `begin`, `admit`, `respond` and `finish` for each request, in order."""

    def __init__(self, engine: Engine, about: dict[str, str], settings: Settings) -> None:
        self.budgets = engine.budgets
        self._routes, self.metrics = routes(engine, about, settings)
        # Digests are compared, so that the time taken does not depend on the key's length either.
        key = settings.api_key.encode()
        self._key_digest = hashlib.sha256(key).digest() if key else None
        self._cors = Cors(settings.cors_origins) if settings.cors_origins else None
        self._access_log = settings.access_log

    def begin(self, caller: str) -> Request:
        return Request(caller, Claim(self.budgets.memory))

    def admit(self, request: Request) -> Response | None:
        """The reply, if the request's head settles it; its body is then not kept."""
        try:
            route = self._route(request)
            if route is None:
                raise HttpError(404, "There is no such route; /openapi.json lists them.")
            if request.method not in route.methods:
                if self._cors and request.method == "OPTIONS" and b"origin" in request.headers:
                    return self._cors.preflight(request, route.methods)
                allowed = ", ".join(route.methods)
                raise HttpError(405, f"This route takes {allowed}.", {"allow": allowed})
            if route.needs_key and self._key_digest:
                _check_key(request, self._key_digest)
            request.body_limit = route.body_limit
            request.check_length(int(request.headers.get(b"content-length", 0)))
        except NeverrealError as error:
            return self.refusal(error)
        return None

    async def respond(self, request: Request) -> Response:
        try:
            route = self._route(request)
            assert route  # it was admitted
            return await route.endpoint(request)
        except NeverrealError as error:
            return self.refusal(error)
        except MemoryError:
            return self.refusal(Unavailable("The service is out of memory; try again in a second."))
        except Exception:
            logger.exception("Failed to answer %s", request.path)
            return json_response({"detail": "The service failed; its log has the cause."}, 500)

    def refusal(self, error: NeverrealError) -> Response:
        status = status_of(error)
        headers = error.headers if isinstance(error, HttpError) else None
        return json_response(
            {"detail": str(error)}, status, {"retry-after": "1"} if status == 503 else headers
        )

    def headers(self, request: Request, response: Response) -> Mapping[str, str]:
        own = response.headers or {}
        return {**own, **self._cors.headers(request)} if self._cors else own

    def finish(self, request: Request, response: Response | None) -> None:
        """With no response, the caller left first."""
        request.release()
        seconds = time.perf_counter() - request.started
        status = response.status if response else CALLER_LEFT
        name = route.name if (route := self._route(request)) else OTHER_ROUTE
        self.metrics.requests.add(name, status)
        self.metrics.seconds.observe(name, seconds)
        if self._access_log:
            # The path stays percent-encoded. The query is left out: it might hold a key.
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            asked = f"{request.caller} {request.method} {request.path[:200]}"
            answered = f"{status} {len(response.body) if response else 0}B {seconds * 1e3:.1f}ms"
            print(f"{now} {asked} {answered}\n", end="", flush=True)  # one write, or lines mix

    def _route(self, request: Request) -> Route | None:
        return self._routes.get(request.path) or self._routes.get(unquote(request.path))


def _check_key(request: Request, digest: bytes) -> None:
    scheme, _, token = request.headers.get(b"authorization", b"").partition(b" ")
    offered = hashlib.sha256(token.strip()).digest()
    if not (hmac.compare_digest(offered, digest) and scheme.lower() == b"bearer"):
        raise HttpError(
            401,
            "The API key is missing or wrong; send it as `Authorization: Bearer KEY`.",
            {"www-authenticate": "Bearer"},
        )
