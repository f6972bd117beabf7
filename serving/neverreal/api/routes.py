"""What each route answers."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from neverreal.api.bodies import read_body
from neverreal.api.classify_request import OPTIONS, ClassifyRequest, Upload
from neverreal.api.engine import SMALL_BYTES, Engine, Order
from neverreal.api.forms import read_upload
from neverreal.api.limits import MAX_JSON_BYTES, MAX_UPLOAD_BYTES, Claim
from neverreal.api.metrics import Exposition, ServiceMetrics
from neverreal.api.schema import Limits, ModelCard, openapi
from neverreal.api.settings import Settings
from neverreal.errors import InvalidRequest, Unavailable
from neverreal.formats import MEDIA_TYPES, GenerateRequest, parse_request
from neverreal.images import ImageError
from neverreal.model import Prediction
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
_READ = ("GET", "HEAD")
_READY_SECONDS = 5
_GENERATE_FIELDS = tuple(GenerateRequest.model_fields)
_IMAGES_AT_ONCE = 4  # of one request; more of the largest would pass PIXELS_IN_HAND


class Route(NamedTuple):
    name: str
    endpoint: Endpoint
    methods: tuple[str, ...] = _READ
    needs_key: bool = False


def routes(
    engine: Engine, about: dict[str, str], settings: Settings
) -> tuple[dict[str, Route], ServiceMetrics]:
    """The routes by path, and the counts of their requests that `/metrics` shows."""

    async def metrics(request: Request, memory: Claim) -> Response:
        content = await asyncio.to_thread(generate_latest, Exposition(counts, engine.metrics))
        return Response(content, media_type=CONTENT_TYPE_LATEST)

    manifest = engine.model.manifest
    served = {
        "default_classifier": engine.model.default_classifier,
        "not_generated": manifest.why_not_generated(),
        "limits": Limits(),
    }
    card = ModelCard.model_validate(manifest.model_dump() | served | about)
    listed = [
        Route("/classify", functools.partial(_classify, engine), ("POST",), True),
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
    root = settings.root_path
    # The page's links are relative, so its address must end with a slash.
    table = {root: Route("/", _plain(lambda: RedirectResponse(f"{root}/")))} if root else {}
    # Some proxies strip the root path and some pass it on. Health checks come without it.
    table |= {prefix + route.name: route for prefix in (root, "") for route in listed}
    return table, counts


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(content), status, headers, "application/json")


async def _classify(engine: Engine, request: Request, memory: Claim) -> Response:
    query = _query(request, OPTIONS)
    body = await read_body(request, MAX_UPLOAD_BYTES, memory)
    parts = body, request.headers.get("content-type", ""), query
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
        await asyncio.wait_for(engine.probe(), _READY_SECONDS)
    except TimeoutError:
        raise Unavailable(f"The model did not answer within {_READY_SECONDS} s.") from None
    return json_response({"status": "ready"})


def _json(build: Callable[[], Any]) -> Endpoint:
    content = functools.cache(lambda: to_json(build()))
    return _plain(lambda: Response(content(), media_type="application/json"))


def _page(name: str, media_type: str) -> Endpoint:
    content = functools.cache((_WEB / name).read_bytes)
    return _plain(lambda: Response(content(), 200, _PAGE_HEADERS, media_type))


def _plain(build: Callable[[], Response]) -> Endpoint:
    async def endpoint(request: Request, memory: Claim) -> Response:
        return build()

    return endpoint
