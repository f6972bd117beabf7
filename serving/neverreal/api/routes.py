"""What each route answers."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json

from neverreal.api.classify_request import OPTIONS, ClassifyRequest, Upload
from neverreal.api.engine import SMALL_BYTES, Engine, Order
from neverreal.api.forms import read_upload
from neverreal.api.limits import MAX_JSON_BYTES, MAX_UPLOAD_BYTES
from neverreal.api.messages import Request, Response, json_response
from neverreal.api.metrics import Exposition, ServiceMetrics
from neverreal.api.schema import Limits, ModelCard, openapi
from neverreal.api.settings import Settings
from neverreal.errors import InvalidRequest, Unavailable
from neverreal.formats import MEDIA_TYPES, GenerateRequest, parse_request
from neverreal.images import ImageError
from neverreal.model import Prediction
from neverreal.noise import resolve_seed

Endpoint = Callable[[Request], Awaitable[Response]]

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
_READ = ("GET", "HEAD")
_READY_SECONDS = 5
_GENERATE_FIELDS = tuple(GenerateRequest.model_fields)
_IMAGES_AT_ONCE = 4  # of one request; more of the largest would pass PIXELS_IN_HAND


class Route(NamedTuple):
    name: str
    endpoint: Endpoint
    methods: tuple[str, ...] = _READ
    needs_key: bool = False
    body_limit: int = MAX_JSON_BYTES


def routes(
    engine: Engine, about: dict[str, str], settings: Settings
) -> tuple[dict[str, Route], ServiceMetrics]:
    """The routes by path, and the counts of their requests that `/metrics` shows."""

    async def metrics(request: Request) -> Response:
        content = await asyncio.to_thread(generate_latest, Exposition(counts, engine.metrics))
        return Response(content, CONTENT_TYPE_LATEST)

    manifest = engine.model.manifest
    served = {
        "default_classifier": engine.model.default_classifier,
        "not_generated": manifest.why_not_generated(),
        "limits": Limits(),
    }
    card = ModelCard.model_validate(manifest.model_dump() | served | about)
    listed = [
        Route("/classify", functools.partial(_classify, engine), ("POST",), True, MAX_UPLOAD_BYTES),
        Route("/generate", functools.partial(_generate, engine), (*_READ, "POST"), True),
        Route("/model", _json(lambda: card), needs_key=True),
        Route("/healthz", _json(lambda: {"status": "alive"})),
        Route("/readyz", functools.partial(_ready, engine)),
        Route("/metrics", metrics),
        Route("/openapi.json", _json(lambda: openapi(card, settings))),
        Route("/", _page("index.html", "text/html")),
        Route("/page.css", _page("page.css", "text/css")),
        Route("/page.js", _page("page.js", "text/javascript")),
    ]
    counts = ServiceMetrics([route.name for route in listed], engine.processes)
    # Some proxies strip the root path and some pass it on. Health checks come without it.
    root = settings.root_path
    table = {root: Route("/", _redirect(f"{root}/"))} if root else {}
    table |= {prefix + route.name: route for prefix in (root, "") for route in listed}
    return table, counts


async def _classify(engine: Engine, request: Request) -> Response:
    body = request.take_body()
    parts = body, request.headers.get(b"content-type", b""), request.query(OPTIONS)
    if len(body) > SMALL_BYTES:
        asked = await asyncio.to_thread(read_upload, *parts)
    else:
        asked = read_upload(*parts)
    del body, parts  # a form's or JSON's images are copies
    classifier = engine.model.check_classifier(asked.classifier)
    if asked.several:
        return json_response(await _classify_several(engine, asked, classifier))
    return json_response(asked.reply([await engine.classify(asked.uploads[0].data, classifier)]))


async def _classify_several(engine: Engine, asked: ClassifyRequest, classifier: str) -> Any:
    async def attempt(upload: Upload) -> Prediction | ImageError:
        try:
            return await engine.classify(upload.data, classifier)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the picture

    outcomes: list[Prediction | ImageError] = []
    for first in range(0, len(asked.uploads), _IMAGES_AT_ONCE):
        outcomes += await asyncio.gather(
            *map(attempt, asked.uploads[first : first + _IMAGES_AT_ONCE])
        )
    return asked.reply(outcomes)


async def _generate(engine: Engine, request: Request) -> Response:
    query = request.query(_GENERATE_FIELDS)
    if request.method != "POST":
        asked = parse_request(query)
    elif query:
        raise InvalidRequest("POST /generate takes its fields as JSON; for a query, use GET.")
    else:
        asked = parse_request(request.take_body())
    index, seed = engine.model.generated_index(asked.label), resolve_seed(asked.seed)
    request.memory.add(asked.count * engine.model.image_size**2 * 3 * 2)  # as pixels, and encoded
    content = await engine.generate(Order(index, seed, range(asked.count), asked.format))
    headers = {"x-seed": str(seed), "cache-control": "no-store"}
    if asked.format == "zip":
        headers["content-disposition"] = f'attachment; filename="fakes-{seed}.zip"'
    return Response(content, MEDIA_TYPES[asked.format], 200, headers)


async def _ready(engine: Engine, request: Request) -> Response:
    try:
        await asyncio.wait_for(engine.probe(), _READY_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The model did not answer within {_READY_SECONDS} s.") from None
    return json_response({"status": "ready"})


def _json(build: Callable[[], Any]) -> Endpoint:
    return _fixed(lambda: Response(to_json(build()), "application/json"))


def _page(name: str, media_type: str) -> Endpoint:
    kind = f"{media_type}; charset=utf-8"
    return _fixed(lambda: Response((_WEB / name).read_bytes(), kind, 200, _PAGE_HEADERS))


def _redirect(path: str) -> Endpoint:
    """The page's links are relative, so its address must end with a slash."""
    return _fixed(lambda: Response(b"", "text/plain", 307, {"location": path}))


def _fixed(build: Callable[[], Response]) -> Endpoint:
    response = functools.cache(build)

    async def endpoint(request: Request) -> Response:
        return response()

    return endpoint
