"""TorchServe's entry points. Each is called once with no batch, to load, then with batches.

`generate` and `classify` are for a user's own TorchServe. `networks` serves our HTTP layer, which
decodes and batches by itself, so that uploads never reach TorchServe.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from neverreal.api.statuses import status_of
from neverreal.bundle import open_bundle
from neverreal.errors import InvalidRequest, NeverrealError
from neverreal.formats import MEDIA_TYPES, encode_reply, parse_request
from neverreal.images import Picture
from neverreal.model import Model
from neverreal.noise import resolve_seed
from neverreal.runtime import Device, Runtime, open_networks
from neverreal.torchserve.tensors import pack, unpack

Batch = list[dict[str, Any]] | None


def networks(batch: Batch, context: Any) -> list[bytes]:
    try:
        runner = _model(context).networks
    except NeverrealError as error:
        # TorchServe would restart a worker that fails to load for ever, and tell nobody why.
        return [_refusal(context, i, error) for i in range(len(batch or ()))]
    calls = (unpack(request["body"]) for request in batch or ())
    return [pack(runner.device, runner.run(name, *inputs)) for name, inputs in calls]


def generate(batch: Batch, context: Any) -> list[bytes]:
    model = _model(context)
    replies = []
    for i, request in enumerate(batch or ()):
        try:
            body = _field(request, "body", "data")
            asked = parse_request(to_json(body) if isinstance(body, dict | list) else _bytes(body))
            index, seed = model.generated_index(asked.label), resolve_seed(asked.seed)
        except NeverrealError as error:
            replies.append(_refusal(context, i, error))
            continue
        batches = [model.draw([(index, seed, images)]) for images in model.batches(asked.count)]
        context.set_response_content_type(i, MEDIA_TYPES[asked.format])
        context.set_response_header(i, "X-Seed", str(seed))
        replies.append(encode_reply(model.classes[index], seed, batches, asked.format))
    return replies


def classify(batch: Batch, context: Any) -> list[bytes]:
    model = _model(context)
    replies = [b""] * len(batch or ())
    pictures: dict[str, dict[int, Picture]] = {}
    for i, request in enumerate(batch or ()):
        try:
            headers = {
                name.lower(): text for name, text in context.get_all_request_header(i).items()
            }
            asked = request.get("classifier") or headers.get(
                "x-classifier", model.default_classifier
            )
            classifier = model.check_classifier(_bytes(asked).decode(errors="replace"))
            picture = model.prepare(_bytes(_field(request, "file", "data", "body")), classifier)
            pictures.setdefault(classifier, {})[i] = picture
        except NeverrealError as error:
            replies[i] = _refusal(context, i, error)
    for classifier, by_position in pictures.items():
        predictions = model.predict(np.array(list(by_position.values())), classifier)
        for i, prediction in zip(by_position, predictions, strict=True):
            context.set_response_content_type(i, "application/json")
            replies[i] = to_json(vars(prediction))
    return replies


def _model(context: Any) -> Model:
    settings, system = context.model_yaml_config["handler"], context.system_properties
    return _load(system["model_dir"], settings["runtime"], settings["device"], system["gpu_id"])


@functools.cache
def _load(archive: str, runtime: Runtime, device: Device, gpu: int | None) -> Model:
    bundle = open_bundle(Path(archive) / "model")
    return Model(bundle, open_networks(bundle, runtime, device, gpu or 0))


def _field(request: dict[str, Any], *names: str) -> Any:
    for name in names:
        if name in request:
            return request[name]
    raise InvalidRequest(f"The request has no body and no field named `{names[0]}`.")


def _bytes(value: Any) -> bytes:
    """TorchServe hands over text, parsed JSON or a bytearray, by the request's content type."""
    return bytes(value) if isinstance(value, bytearray) else str(value).encode()


def _refusal(context: Any, position: int, error: NeverrealError) -> bytes:
    """Fails one request. An exception would fail its whole batch."""
    context.set_response_status(status_of(error), "Refused", position)
    context.set_response_content_type(position, "application/json")
    return json.dumps({"detail": str(error)}).encode()
