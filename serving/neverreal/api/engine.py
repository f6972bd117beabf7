"""Scheduling: small jobs are batched, and large or slow ones run apart and stall nobody."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from neverreal.api.batcher import Batcher
from neverreal.api.limits import Budgets, Claim
from neverreal.api.metrics import ModelMetrics
from neverreal.formats import Format, encode_reply
from neverreal.images import ImageError, Picture, decoding_cost, open_image, opens_quickly
from neverreal.model import Model, Prediction
from neverreal.runtime import QUICK_SECONDS, probe

Result = TypeVar("Result")

# A job below all three takes a few milliseconds, so others can wait behind it in a batch.
SMALL_BYTES = 512 * 2**10
_SMALL_PIXELS = 300_000
_SMALL_COUNT = 4
_GIANT_PIXELS = 16_000_000  # decoded one at a time: each can take hundreds of megabytes
_ROOM_SECONDS = 5


class Order(NamedTuple):
    class_index: int
    seed: int
    images: range
    form: Format


class Engine:
    def __init__(self, model: Model, threads: int, processes: int, inline: bool) -> None:
        """Starts no thread until it is used, so `processes` forks can each take a copy."""
        self.model = model
        self.processes = processes
        self.metrics = ModelMetrics(model.manifest, processes)
        self.budgets = Budgets(processes)
        self._threads = threads
        self._small = Batcher(0 if inline else threads, largest=16)
        self._large = ThreadPoolExecutor(threads)
        # One more than its share, since connections are not dealt out evenly.
        share = min(threads, threads // processes + 1)
        self._slow = {
            name: Batcher(share, min(16, model.images_a_call(name)))
            for name in model.classifiers
            if model.is_slow(name)
        }
        self._decoders = ThreadPoolExecutor(share + 1)
        each_fake = model.networks.seconds.get("generator", QUICK_SECONDS)
        self._small_count = min(_SMALL_COUNT, int(QUICK_SECONDS / each_fake))
        self._inline = inline
        self._last_small = 0.0
        self._prober = ThreadPoolExecutor(1)
        self._probe: asyncio.Future[None] | None = None

    async def classify(self, data: bytes, classifier: str) -> Prediction:
        slow = self._slow.get(classifier)
        batcher = slow or self._small
        with Claim(self.budgets.requests, 1), Claim(self.budgets.slow_requests, bool(slow)):
            if not self._inline:
                self._leave_room(slow)
            if len(data) > SMALL_BYTES or not opens_quickly(data):
                outcome = await self._apart(open_image, data)
            else:
                outcome = await batcher.submit(self._classify_batch, classifier, data)
            if isinstance(outcome, Image.Image):
                pixels = await self._decode_apart(outcome, classifier)
                outcome = await batcher.submit(self._classify_batch, classifier, pixels)
        self.metrics.predictions.add(classifier, outcome.label)
        return outcome

    async def generate(self, order: Order) -> bytes:
        with Claim(self.budgets.requests, 1):
            if len(order.images) <= self._small_count:
                self._leave_room(None)
                reply = await self._small.submit(self._generate_batch, None, order)
            else:
                reply = await self._apart(self._encode, order, await self._draw_apart(order))
        self.metrics.generated.add(self.model.classes[order.class_index], amount=len(order.images))
        return reply

    async def probe(self) -> None:
        """A real prediction from every network. Callers at the same time share one."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.get_running_loop().run_in_executor(
                self._prober, probe, self.model.bundle, self.model.networks
            )
        await asyncio.shield(self._probe)

    def close(self) -> None:
        for batcher in (self._small, *self._slow.values()):
            batcher.close()
        for pool in (self._large, self._decoders, self._prober):
            pool.shutdown(wait=False, cancel_futures=True)

    def _leave_room(self, slow: Batcher | None) -> None:
        """All networks share TorchServe's workers, so one stays free while small jobs come."""
        now = time.monotonic()
        if slow:
            slow.lanes = max(1, self._threads - (now - self._last_small < _ROOM_SECONDS))
        else:
            self._last_small = now

    def _classify_batch(self, classifier: str, items: list[bytes | Picture]) -> list[Any]:
        """For each item a prediction, its own error, or an opened image too large to do here."""
        outcomes: list[Any] = [self._decode_if_small(item, classifier) for item in items]
        ready = [i for i, outcome in enumerate(outcomes) if isinstance(outcome, np.ndarray)]
        if ready:
            self.metrics.batch_size.observe("classifier", len(ready))
            predictions = self.model.predict(np.array([outcomes[i] for i in ready]), classifier)
            for i, prediction in zip(ready, predictions, strict=True):
                outcomes[i] = prediction
        return outcomes

    def _decode_if_small(
        self, item: bytes | Picture, classifier: str
    ) -> Picture | Image.Image | ImageError:
        if not isinstance(item, bytes):
            return item
        try:
            image = open_image(item)
            if decoding_cost(image) > _SMALL_PIXELS:
                return image
            return self.model.fit(image, classifier)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the upload

    async def _decode_apart(self, image: Image.Image, classifier: str) -> Picture:
        def decode() -> Picture:
            try:
                return self.model.fit(image, classifier)
            finally:
                image.close()  # frees the full-size pixels before the next picture starts

        cost = decoding_cost(image)
        with Claim(self.budgets.pixels, cost), Claim(self.budgets.giants) as turn:
            if cost > _GIANT_PIXELS:
                await turn.wait_for(1)
            return await asyncio.get_running_loop().run_in_executor(self._decoders, decode)

    def _generate_batch(self, _: None, orders: list[Order]) -> list[bytes]:
        pixels = self._draw(orders)
        replies = []
        for order in orders:
            replies.append(self._encode(order, [pixels[: len(order.images)]]))
            pixels = pixels[len(order.images) :]
        return replies

    async def _draw_apart(self, order: Order) -> list[Picture]:
        """Queues one batch a thread at a time, so that large requests take turns."""
        batches = list(self.model.batches(len(order.images)))
        drawn: dict[range, Picture] = {}
        remaining = iter(batches)

        async def draw_some() -> None:
            for images in remaining:
                drawn[images] = await self._apart(self._draw, [order._replace(images=images)])

        await asyncio.gather(*(draw_some() for _ in range(min(self._threads, len(batches)))))
        return [drawn[images] for images in batches]

    def _draw(self, orders: list[Order]) -> Picture:
        pixels = self.model.draw([order[:3] for order in orders])
        self.metrics.batch_size.observe("generator", len(pixels))
        return pixels

    def _encode(self, order: Order, batches: list[Picture]) -> bytes:
        return encode_reply(self.model.classes[order.class_index], order.seed, batches, order.form)

    def _apart(self, function: Callable[..., Result], *arguments: Any) -> "asyncio.Future[Result]":
        return asyncio.get_running_loop().run_in_executor(self._large, function, *arguments)
