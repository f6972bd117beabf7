"""Prometheus metrics. Every label comes from a fixed list, so callers cannot multiply them.

prometheus-client can count across processes only through files, and the service must run on a
read-only file system. So the counts live in a `Tally`, and the library only writes them out.
"""

import bisect
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus

import psutil
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from neverreal.api.tally import Tally
from neverreal.manifest import Manifest

CALLER_LEFT = 499
OTHER_ROUTE = "other"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_MILLIONTHS = 10**6  # a tally holds whole numbers

Labels = dict[str, Iterable[str | int]]


class Counter:
    def __init__(self, name: str, meaning: str, labels: Labels, processes: int) -> None:
        self._head = f"neverreal_{name}", meaning
        self._labels = list(labels)
        self._columns = {key: i for i, key in enumerate(itertools.product(*labels.values()))}
        self._tally = Tally(len(self._columns), processes)

    def add(self, *labels: str | int, amount: int = 1) -> None:
        self._tally.add(self._columns[labels], amount)

    def collect(self) -> Iterator[Metric]:
        family = CounterMetricFamily(*self._head, labels=self._labels)
        for labels, column in self._columns.items():
            if (total := self._tally.total(column)) or not labels:
                family.add_metric(list(map(str, labels)), total)
        yield family


class Histogram:
    def __init__(
        self,
        name: str,
        meaning: str,
        label: str,
        values: Iterable[str],
        bounds: Sequence[float],
        processes: int,
    ) -> None:
        self._head = f"neverreal_{name}", meaning
        self._label, self._bounds = label, bounds
        # A column for each bound, one for what is past them, and last the sum.
        self._tallies = {value: Tally(len(bounds) + 2, processes) for value in values}

    def observe(self, label: str, amount: float) -> None:
        tally = self._tallies[label]
        tally.add(bisect.bisect_left(self._bounds, amount), 1)
        tally.add(len(self._bounds) + 1, round(amount * _MILLIONTHS))

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(*self._head, labels=[self._label])
        names = [*(str(float(bound)) for bound in self._bounds), "+Inf"]
        for label, tally in self._tallies.items():
            counts = list(itertools.accumulate(map(tally.total, range(len(names)))))
            if counts[-1]:
                buckets = list(zip(names, counts, strict=True))
                family.add_metric([label], buckets, tally.total(len(names)) / _MILLIONTHS)
        yield family


class ProcessUse:
    """Prometheus's usual `process_` series, summed over this process and all that it starts."""

    def __init__(self) -> None:
        self._root = psutil.Process()

    def collect(self) -> Iterator[Metric]:
        seconds, resident = 0.0, 0
        for process in (self._root, *self._root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):  # it has just ended
                seconds += sum(process.cpu_times()[:4])  # with that of its dead children
                resident += process.memory_info().rss
        yield CounterMetricFamily("process_cpu_seconds", "Processor time used.", seconds)
        yield GaugeMetricFamily("process_resident_memory_bytes", "Resident memory.", resident)
        yield GaugeMetricFamily(
            "process_start_time_seconds", "When the service started.", self._root.create_time()
        )


class ServiceMetrics:
    def __init__(self, paths: Iterable[str], processes: int) -> None:
        routes, statuses = [*paths, OTHER_ROUTE], [*map(int, HTTPStatus), CALLER_LEFT]
        self.requests = Counter(
            "requests", "Requests answered.", {"route": routes, "status": statuses}, processes
        )
        self.seconds = Histogram(
            "request_duration_seconds", "Time to answer.", "route", routes, _SECONDS, processes
        )
        self.replaced = Counter("workers_replaced", "Worker processes that died.", {}, processes)
        self.evicted = Counter(
            "connections_evicted", "Connections closed to make room for new ones.", {}, processes
        )
        self.process = ProcessUse()


class ModelMetrics:
    def __init__(self, manifest: Manifest, processes: int) -> None:
        self.batch_size = Histogram(
            "batch_size",
            "Images in one call of a network.",
            "network",
            ("generator", "classifier"),
            (1, 2, 4, 8, 16, 64, 256, 1024),
            processes,
        )
        self.predictions = Counter(
            "predictions",
            "Images classified.",
            {"classifier": manifest.classifiers, "label": manifest.classes},
            processes,
        )
        self.generated = Counter(
            "generated_images", "Images generated.", {"label": manifest.classes}, processes
        )


class Exposition:
    """A collector, as prometheus-client's writer takes one."""

    def __init__(self, *groups: ServiceMetrics | ModelMetrics) -> None:
        self._series = [series for group in groups for series in vars(group).values()]

    def collect(self) -> Iterator[Metric]:
        return (family for series in self._series for family in series.collect())
