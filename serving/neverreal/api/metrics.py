"""Prometheus metrics. Every label comes from a fixed list, so callers cannot multiply them."""

import functools

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    """Each attribute takes its labels' values and returns the series."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter = functools.partial(Counter, namespace="neverreal", registry=self.registry)
        histogram = functools.partial(Histogram, namespace="neverreal", registry=self.registry)
        self.requests = functools.cache(
            counter("requests", "Requests answered.", ["route", "status"]).labels
        )
        self.seconds = functools.cache(
            histogram(
                "request_duration_seconds", "Time to answer.", ["route"], buckets=_SECONDS
            ).labels
        )
        self.batch_size = functools.cache(
            histogram(
                "batch_size",
                "Images in one call of a network.",
                ["network"],
                buckets=(1, 2, 4, 8, 16, 64, 256, 1024),
            ).labels
        )
        self.predictions = functools.cache(
            counter("predictions", "Images classified.", ["classifier", "label"]).labels
        )
        self.generated = functools.cache(
            counter("generated_images", "Images generated.", ["label"]).labels
        )
