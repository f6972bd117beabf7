"""TorchServe's entry points. Each is called once with no batch, to load, then with batches.

`generate` and `classify` are for a user's own TorchServe. `networks` serves our HTTP layer, which
decodes and batches by itself, so that uploads never reach TorchServe.
"""

import functools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from neverreal.api.classify_request import OPTIONS, ClassifyRequest, Upload, from_body
from neverreal.api.statuses import status_of
from neverreal.bundle import open_bundle
from neverreal.errors import InvalidRequest, NeverrealError
from neverreal.formats import MEDIA_TYPES, encode_reply, parse_request
from neverreal.images import ImageError, Picture
from neverreal.model import Model
from neverreal.noise import resolve_seed
from neverreal.runtime import Device, Runtime, open_networks
from neverreal.torchserve.tensors import DESCRIBE, VISIBLE_GPUS, pack, unpack

Batch = list[dict[str, Any]] | None


def networks(batch: Batch, context: Any) -> list[bytes]:
    try:
        runner = _model(context).networks
    except NeverrealError as error:
        # TorchServe would restart a worker that fails to load for ever, and tell nobody why.
        return [_refusal(context, i, error) for i in range(len(batch or ()))]
    calls = (unpack(request["body"]) for request in batch or ())
    return [
        to_json([runner.device, runner.seconds])
        if name == DESCRIBE
        else pack(name, runner.run(name, *inputs))
        for name, inputs in calls
    ]


def generate(batch: Batch, context: Any) -> list[bytes]:
    model = _model(context)
    replies = []
    for i, request in enumerate(batch or ()):
        try:
            asked = parse_request(_bytes(_field(request, "body", "data")))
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
    asked: dict[int, ClassifyRequest] = {}
    outcomes: dict[int, list[Any]] = {}  # pixels until they are classified, or an image's error
    places: dict[str, list[tuple[int, int]]] = {}
    for i, request in enumerate(batch or ()):
        try:
            one = _classify_request(request, context.get_all_request_header(i))
            classifier = model.check_classifier(one.classifier)
            outcomes[i] = [_prepared(model, each, classifier, one.several) for each in one.uploads]
        except NeverrealError as error:
            replies[i] = _refusal(context, i, error)
            continue
        asked[i] = one
        for j, outcome in enumerate(outcomes[i]):
            if not isinstance(outcome, ImageError):
                places.setdefault(classifier, []).append((i, j))
    for classifier, ready in places.items():
        predictions = model.predict(np.array([outcomes[i][j] for i, j in ready]), classifier)
        for (i, j), prediction in zip(ready, predictions, strict=True):
            outcomes[i][j] = prediction
    for i, one in asked.items():
        context.set_response_content_type(i, "application/json")
        replies[i] = to_json(one.reply(outcomes[i]))
    return replies


def _classify_request(request: dict[str, Any], headers: dict[str, str]) -> ClassifyRequest:
    options = [
        (name, _bytes(request[name]).decode(errors="replace"))
        for name in OPTIONS
        if name in request
    ]
    if "classifier" not in request:
        options += [
            ("classifier", text) for name, text in headers.items() if name.lower() == "x-classifier"
        ]
    return from_body(_bytes(_field(request, "file", "data", "body")), options)


def _prepared(model: Model, upload: Upload, classifier: str, several: bool) -> Picture | ImageError:
    try:
        return model.prepare(upload.data, classifier)
    except ImageError as error:
        if several:
            return error
        raise


def _model(context: Any) -> Model:
    settings, system = context.model_yaml_config["handler"], context.system_properties
    return _load(system["model_dir"], settings["runtime"], settings["device"], system["gpu_id"])


@functools.cache
def _load(archive: str, runtime: Runtime, device: Device, gpu: int | None) -> Model:
    if VISIBLE_GPUS in os.environ:  # CUDA has not started yet
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ[VISIBLE_GPUS]
    bundle = open_bundle(Path(archive) / "model")
    packed = {Path(file).stem for file in bundle.manifest.files}
    names = [name for name in bundle.network_names if name in packed]
    return Model(bundle, open_networks(bundle, runtime, device, gpu or 0, names))


def _field(request: dict[str, Any], *names: str) -> Any:
    for name in names:
        if name in request:
            return request[name]
    raise InvalidRequest(f"The request has no body and no field named `{names[0]}`.")


def _bytes(value: Any) -> bytes:
    """TorchServe hands over text, parsed JSON or a bytearray, by the request's content type."""
    if isinstance(value, dict | list):
        return json.dumps(value).encode()
    return bytes(value) if isinstance(value, bytearray) else str(value).encode()


def _refusal(context: Any, position: int, error: NeverrealError) -> bytes:
    """Fails one request. An exception would fail its whole batch."""
    context.set_response_status(status_of(error), "Refused", position)
    context.set_response_content_type(position, "application/json")
    return json.dumps({"detail": str(error)}).encode()
