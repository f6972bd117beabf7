"""Good and bad requests, each with its right answer, and callers that keep sending them."""

import contextlib
import http.client
import io
import json
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from benchmarks.serving.running import Server
from benchmarks.serving.uploads import FORM_TYPE, as_form, photograph
from neverreal import Model
from neverreal.png import sheet


@dataclass(frozen=True)
class Case:
    path: str
    body: bytes | None
    status: int
    is_right: Callable[[bytes], bool] = lambda reply: "detail" in json.loads(reply)
    content_type: str = "application/octet-stream"
    weight: float = 1


def cases(model: Model) -> list[Case]:
    def upload(image: bytes, classifier: str, in_form: bool, weight: float = 1) -> Case:
        expected = model.classify(image, classifier).probabilities

        def is_right(reply: bytes) -> bool:
            answer = json.loads(reply)
            gaps = (abs(answer["probabilities"][name] - expected[name]) for name in expected)
            return answer["classifier"] == classifier and max(gaps) < 1e-4

        body, kind = (as_form(image), FORM_TYPE) if in_form else (image, "image/jpeg")
        return Case(f"/classify?classifier={classifier}", body, 200, is_right, kind, weight)

    def order(seed: int, count: int) -> Case:
        label = model.generated_classes[seed % len(model.generated_classes)]
        expected = sheet(model.generate(label, count, seed)).astype(int)

        def is_right(reply: bytes) -> bool:
            return np.abs(np.asarray(Image.open(io.BytesIO(reply))) - expected).max() <= 1

        body = json.dumps({"label": label, "seed": seed, "count": count}).encode()
        return Case("/generate", body, 200, is_right, "application/json", min(1, 2 / count))

    names = model.classifiers
    photos = [photograph(model, seed) for seed in range(24)]
    return [
        *(upload(photo, names[i % len(names)], i % 2 == 0) for i, photo in enumerate(photos)),
        *(
            upload(_saved(photos[0], kind), names[-1], True, 0.2)
            for kind in ("PNG", "WEBP", "AVIF")
        ),
        upload(photograph(model, 0, 2016, 1512), names[0], True, 0.2),
        *(order(seed, count) for seed, count in enumerate([1] * 12 + [2, 4, 9, 40])),
        Case("/classify", b"", 400),
        Case("/classify", photos[0][:5000], 400),
        Case("/classify", _saved(photos[0], "PNG")[:5000], 400),
        Case("/classify", as_form(photos[0])[:5000], 400, content_type=FORM_TYPE),
        Case("/classify", b"<html>Not found</html>", 415),
        Case("/classify", b"P6 12000 12000 255 ", 413),
        Case("/classify?classifier=best", photos[0], 422),
        Case("/generate", b'{"label": "no such label"}', 422),
        Case("/generate", b'{"label": ', 422),
        Case("/generate?label=x&count=99999999", None, 422),
        Case("/no-such-route", None, 404),
    ]


def _saved(photo: bytes, kind: str) -> bytes:
    content = io.BytesIO()
    Image.open(io.BytesIO(photo)).save(content, kind)
    return content.getvalue()


class Callers:
    """Threads that send random cases and count outcomes: right, busy, unanswered or wrong."""

    def __init__(self, server: Server, all_cases: list[Case], threads: int = 8) -> None:
        self._server, self._cases = server, all_cases
        self._outcomes: Counter[str] = Counter()
        self._counting = threading.Lock()
        self._done = threading.Event()
        self._threads = [threading.Thread(target=self._call, args=(i,)) for i in range(threads)]

    def __enter__(self) -> "Callers":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    @property
    def outcomes(self) -> Counter[str]:
        with self._counting:
            return self._outcomes.copy()

    def _call(self, seed: int) -> None:
        chooser, weights = random.Random(seed), [case.weight for case in self._cases]
        connection = http.client.HTTPConnection("127.0.0.1", self._server.port, timeout=120)
        with contextlib.closing(connection):
            while not self._done.is_set():
                outcome = _attempt(connection, chooser.choices(self._cases, weights)[0])
                with self._counting:
                    self._outcomes[outcome] += 1
                if outcome != "right":
                    time.sleep(0.1)


def _attempt(connection: http.client.HTTPConnection, case: Case) -> str:
    try:
        method = "GET" if case.body is None else "POST"
        connection.request(method, case.path, case.body, {"Content-Type": case.content_type})
        response = connection.getresponse()
        reply = response.read()
    except (OSError, http.client.HTTPException):
        connection.close()
        return "unanswered"
    if response.status == 503 and response.getheader("Retry-After"):
        return "busy"
    with contextlib.suppress(ValueError, KeyError, OSError):
        if response.status == case.status and case.is_right(reply):
            return "right"
    return f"wrong: {response.status} from {case.path}"
