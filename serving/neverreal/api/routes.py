"""What each route answers."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from neverreal.api.engine import SMALL_BYTES, Engine, Order
from neverreal.api.limits import MAX_JSON_BYTES, MAX_UPLOAD_BYTES, Claim
from neverreal.api.metrics import Exposition, RequestMetrics
from neverreal.api.schema import Limits, ModelCard, openapi
from neverreal.api.uploads import read_body, read_upload
from neverreal.errors import InvalidRequest, Unavailable
from neverreal.formats import MEDIA_TYPES, GenerateRequest, parse_request
from neverreal.noise import resolve_seed

Endpoint = Callable[[Request, Claim], Awaitable[Response]]

_WEB = Path(__file__).parents[1] / "web"
_PAGE_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}
_READY_SECONDS = 5


class Route(NamedTuple):
    methods: tuple[str, ...]
    endpoint: Endpoint
    needs_key: bool


def routes(
    engine: Engine, about: dict[str, str], has_key: bool
) -> tuple[dict[str, Route], RequestMetrics]:
    """The routes by path, and the counts of their requests that `/metrics` shows."""

    async def metrics(request: Request, memory: Claim) -> Response:
        content = generate_latest(Exposition(requests, engine.metrics))
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    manifest = engine.model.manifest
    card = ModelCard.model_validate({**manifest.model_dump(), **about, "limits": Limits()})
    read = ("GET", "HEAD")
    table = {
        "/classify": Route(("POST",), functools.partial(_classify, engine), True),
        "/generate": Route((*read, "POST"), functools.partial(_generate, engine), True),
        "/model": Route(read, _json(lambda: card), True),
        "/healthz": Route(read, _json(lambda: {"status": "alive"}), False),
        "/readyz": Route(read, functools.partial(_ready, engine), False),
        "/metrics": Route(read, metrics, False),
        "/openapi.json": Route(read, _json(lambda: openapi(manifest, has_key)), False),
        "/": Route(read, _page("index.html", "text/html"), False),
        "/page.css": Route(read, _page("page.css", "text/css"), False),
        "/page.js": Route(read, _page("page.js", "text/javascript"), False),
    }
    requests = RequestMetrics(table, engine.processes)
    return table, requests


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


async def _classify(engine: Engine, request: Request, memory: Claim) -> Response:
    query = _query(request, ("classifier",))
    body = await read_body(request, MAX_UPLOAD_BYTES, memory)
    content_type = request.headers.get("content-type", "")
    if len(body) > SMALL_BYTES:
        body, named = await asyncio.to_thread(read_upload, body, content_type)
    else:
        body, named = read_upload(body, content_type)
    chosen, *others = {*query.values(), *named} or {engine.model.default_classifier}
    if others:
        raise InvalidRequest("The request names two classifiers; give `classifier` once.")
    classifier = engine.model.check_classifier(chosen)
    return json_response(vars(await engine.classify(body, classifier)))


async def _generate(engine: Engine, request: Request, memory: Claim) -> Response:
    query = _query(request, _GENERATE_FIELDS)
    if request.method != "POST":
        asked = parse_request(query)
    elif query:
        raise InvalidRequest("POST /generate takes its fields as JSON; for a query, use GET.")
    else:
        asked = parse_request(await read_body(request, MAX_JSON_BYTES, memory))
    index, seed = engine.model.generated_index(asked.label), resolve_seed(asked.seed)
    memory.add(asked.count * engine.model.image_size**2 * 3 * 2)  # as pixels, and encoded
    content = await engine.generate(Order(index, seed, range(asked.count), asked.format))
    headers = {"x-seed": str(seed), "cache-control": "no-store"}
    if asked.format == "zip":
        headers["content-disposition"] = f'attachment; filename="fakes-{seed}.zip"'
    return Response(content, 200, headers, MEDIA_TYPES[asked.format])


_GENERATE_FIELDS = tuple(GenerateRequest.model_fields)


def _query(request: Request, names: tuple[str, ...]) -> dict[str, str]:
    """The named fields. Others are ignored, since proxies and browsers add their own."""
    if not request.scope["query_string"]:
        return {}
    fields = {}
    for name, value in request.query_params.multi_items():
        if name in fields:
            raise InvalidRequest(f"The query gives `{name}` twice; give it once.")
        if name in names:
            fields[name] = value
    return fields


async def _ready(engine: Engine, request: Request, memory: Claim) -> Response:
    try:
        await asyncio.wait_for(engine.warm_up(), _READY_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The model did not answer within {_READY_SECONDS} s.") from None
    return json_response({"status": "ready"})


def _json(build: Callable[[], Any]) -> Endpoint:
    content = functools.cache(lambda: to_json(build()))

    async def endpoint(request: Request, memory: Claim) -> Response:
        return Response(content(), media_type="application/json")

    return endpoint


def _page(name: str, media_type: str) -> Endpoint:
    content = functools.cache((_WEB / name).read_bytes)

    async def endpoint(request: Request, memory: Claim) -> Response:
        return Response(content(), 200, _PAGE_HEADERS, media_type)

    return endpoint
