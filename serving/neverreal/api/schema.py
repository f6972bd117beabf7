"""The replies' shapes, and the OpenAPI document with this model's classes in it."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter

from neverreal.api.limits import MAX_IMAGES, MAX_UPLOAD_BYTES
from neverreal.api.settings import Settings
from neverreal.formats import MAX_COUNT, GenerateRequest
from neverreal.images import MAX_PIXELS
from neverreal.manifest import Manifest
from neverreal.model import Prediction


class Limits(BaseModel):
    upload_bytes: int = MAX_UPLOAD_BYTES
    pixels: int = MAX_PIXELS
    count: int = MAX_COUNT
    images: int = MAX_IMAGES


class ModelCard(Manifest):
    backend: str
    runtime: str
    device: str
    limits: Limits
    not_generated: list[str] = Field(description="Why any classes cannot be drawn.")


class Generated(BaseModel):
    label: str
    seed: int
    images: list[str] = Field(description="Base64 PNGs.")


class Status(BaseModel):
    status: str


class Error(BaseModel):
    detail: str


class Refused(Error):
    """One of several images that could not be classified."""

    filename: str | None
    status: int


_BINARY = {"schema": {"type": "string", "format": "binary"}}
_ERRORS = {
    400: "The image, its base64 or the form is empty, truncated or damaged.",
    401: "The API key is missing or wrong.",
    408: "The body stopped arriving.",
    413: "The body or the image is past a limit.",
    415: "The upload is not an image.",
    422: "A field is missing, unknown or out of range, or the class cannot be drawn.",
    503: "Overloaded or restarting; try again after `Retry-After` seconds.",
}


def openapi(manifest: Manifest, settings: Settings) -> dict[str, Any]:
    shapes = (GenerateRequest, Generated, Prediction, ModelCard, Status, Error, Refused)
    schemas = TypeAdapter.json_schemas(
        [(shape, "validation", TypeAdapter(shape)) for shape in shapes],
        ref_template="#/components/schemas/{model}",
    )[1]["$defs"]
    fields = schemas["GenerateRequest"]["properties"]
    fields["label"]["enum"] = manifest.generated_classes or manifest.classes
    in_query = {**fields, "seed": fields["seed"]["anyOf"][0]}  # a query cannot say null

    def operation(name: str, summary: str, reply: dict[str, Any], *errors: int) -> dict[str, Any]:
        keyed = settings.api_key and 401 in errors
        responses = {
            str(status): {"description": _ERRORS[status], "content": _json("Error")}
            for status in errors
            if keyed or status != 401
        }
        return {
            "operationId": name,
            "summary": summary,
            "security": [{"key": []}] if keyed else [],
            "responses": {"200": {"description": summary, **reply}, **responses},
        }

    images = {
        "content": {"image/png": _BINARY, "application/zip": _BINARY, **_json("Generated")},
        "headers": {"X-Seed": {"description": "The seed used.", "schema": {"type": "integer"}}},
    }
    generate_by_query = {
        **operation("generateByQuery", "Fakes of one class.", images, 401, 422, 503),
        "parameters": [
            {"name": name, "in": "query", "required": name == "label", "schema": schema}
            for name, schema in in_query.items()
        ],
    }
    generate = {
        **operation("generate", "Fakes of one class.", images, 401, 408, 413, 422, 503),
        "requestBody": {"required": True, "content": _json("GenerateRequest")},
    }
    names = {
        "type": "string",
        "enum": list(manifest.classifiers),
        "default": manifest.default_classifier,
    }
    top_k = {
        "type": "integer",
        "minimum": 1,
        "description": "Only the likeliest classes, in order.",
    }
    form = {"type": "object", "properties": {"file": _BINARY["schema"]}, "required": ["file"]}
    encoded = {"type": "string", "format": "base64-image", "contentEncoding": "base64"}
    several = {"type": "array", "items": encoded, "minItems": 1, "maxItems": MAX_IMAGES}
    as_json = {
        "type": "object",
        "properties": {"image": {"anyOf": [encoded, several]}},
        "required": ["image"],
        "additionalProperties": False,
    }
    one, refused = (
        _json(shape)["application/json"]["schema"] for shape in ("Prediction", "Refused")
    )
    answers = {"anyOf": [one, {"type": "array", "items": {"anyOf": [one, refused]}}]}
    answer = {"content": {"application/json": {"schema": answers}}}
    classify = {
        **operation("classify", "An image's class.", answer, *_ERRORS),
        "description": "Several images, as repeated `file` fields or a JSON list, get a list.",
        "parameters": [
            {"name": "classifier", "in": "query", "schema": names},
            {"name": "top_k", "in": "query", "schema": top_k},
        ],
        "requestBody": {
            "required": True,
            "content": {
                "multipart/form-data": {
                    "schema": form,
                    "encoding": {"file": {"contentType": "image/*"}},
                },
                "application/json": {"schema": as_json},
                "image/*": _BINARY,
            },
        },
    }
    card, status = {"content": _json("ModelCard")}, {"content": _json("Status")}
    text = {"content": {"text/plain": {"schema": {"type": "string"}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "neverreal", "version": version("neverreal")},
        "servers": [{"url": settings.root_path or "/"}],
        "paths": {
            "/generate": {"get": generate_by_query, "post": generate},
            "/classify": {"post": classify},
            "/model": {"get": operation("model", "Classes, accuracies and limits.", card, 401)},
            "/healthz": {"get": operation("health", "The process is alive.", status)},
            "/readyz": {"get": operation("ready", "Every network can predict.", status, 503)},
            "/metrics": {"get": operation("metrics", "Prometheus metrics.", text)},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(shape: str) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{shape}"}}}
