"""The ASGI application: every request's path through key, route, errors, metrics and log."""

import hashlib
import hmac
import logging
import time
from datetime import UTC, datetime

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from neverreal.api.bodies import discard_body, is_still_sending
from neverreal.api.engine import Engine
from neverreal.api.limits import Claim
from neverreal.api.metrics import CALLER_LEFT, OTHER_ROUTE
from neverreal.api.routes import json_response, routes
from neverreal.api.settings import Settings
from neverreal.api.statuses import HttpError, status_of
from neverreal.errors import NeverrealError, Unavailable

_PIECE_BYTES = 256 * 2**10

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, engine: Engine, about: dict[str, str], settings: Settings) -> None:
        self.budgets = engine.budgets
        self._routes, self.metrics = routes(engine, about, settings)
        # Digests are compared, so that the time taken does not depend on the key's length either.
        key = settings.api_key.encode()
        self._key_digest = hashlib.sha256(key).digest() if key else None
        self._settings = settings

    def with_cors(self) -> ASGIApp:
        if not self._settings.cors_origins:
            return self
        return CORSMiddleware(
            self,
            allow_origins=self._settings.cors_origins,
            allow_methods=("GET", "HEAD", "POST"),
            allow_headers=("*",),
            expose_headers=("X-Seed", "Retry-After", "Content-Disposition"),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()
        request = Request(scope, receive)
        with Claim(self.budgets.memory) as memory:
            response = await self._respond(request, memory)
            linger = is_still_sending(request)
            await _send(response, send, linger)
        self._record(scope, response, time.perf_counter() - started)
        if linger:
            await discard_body(request)
            await send({"type": "http.response.body"})

    def _record(self, scope: Scope, response: Response, seconds: float) -> None:
        name = route.name if (route := self._routes.get(scope["path"])) else OTHER_ROUTE
        self.metrics.requests.add(name, response.status_code)
        self.metrics.seconds.observe(name, seconds)
        if self._settings.access_log:
            # The path stays percent-encoded. The query is left out: it might hold a key.
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            caller, path = (scope["client"] or "-")[0], scope["raw_path"][:200].decode()
            status, sent = response.status_code, len(response.body)
            line = f"{now} {caller} {scope['method']} {path} {status} {sent}B {seconds * 1e3:.1f}ms"
            print(line + "\n", end="", flush=True)  # one write, or processes' lines would mix

    async def _respond(self, request: Request, memory: Claim) -> Response:
        try:
            route = self._routes.get(request.scope["path"])
            if route is None:
                raise HttpError(404, "There is no such route; /openapi.json lists them.")
            if request.method not in route.methods:
                allowed = ", ".join(route.methods)
                raise HttpError(405, f"This route takes {allowed}.", {"allow": allowed})
            if route.needs_key and self._key_digest:
                _check_key(request, self._key_digest)
            return await route.endpoint(request, memory)
        except NeverrealError as error:
            return _refusal(error)
        except MemoryError:
            return _refusal(Unavailable("The service is out of memory; try again in a second."))
        except ClientDisconnect:
            return Response(status_code=CALLER_LEFT)
        except Exception:
            logger.exception("Failed to answer %s", request.scope["path"])
            return json_response({"detail": "The service failed; its log has the cause."}, 500)


def _refusal(error: NeverrealError) -> Response:
    status = status_of(error)
    headers = error.headers if isinstance(error, HttpError) else None
    return json_response(
        {"detail": str(error)}, status, {"retry-after": "1"} if status == 503 else headers
    )


def _check_key(request: Request, digest: bytes) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offered = hashlib.sha256(token.encode("latin-1").strip()).digest()
    if not (hmac.compare_digest(offered, digest) and scheme.lower() == "bearer"):
        raise HttpError(
            401,
            "The API key is missing or wrong; send it as `Authorization: Bearer KEY`.",
            {"www-authenticate": "Bearer"},
        )


async def _send(response: Response, send: Send, keep_open: bool) -> None:
    """Sends a large body in pieces, so that it counts against the budget until it has been read."""
    body = response.body
    start = {"status": response.status_code, "headers": response.raw_headers}
    await send({"type": "http.response.start", **start})
    if len(body) <= _PIECE_BYTES:
        await send({"type": "http.response.body", "body": body, "more_body": keep_open})
        return
    for offset in range(0, len(body), _PIECE_BYTES):
        end = offset + _PIECE_BYTES
        piece = {"body": body[offset:end], "more_body": keep_open or end < len(body)}
        await send({"type": "http.response.body", **piece})
