"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

# An environment in which numerical libraries start no threads of their own.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def available_cores() -> int:
    """The smallest of the affinity mask and every cgroup CPU quota that applies."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = cgroup_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))
    return min([cores or 1, *(math.ceil(quota) for quota in quotas)])


def cgroup_quotas(root: Path, membership: Path) -> Iterator[float]:
    """Quotas, in cores, of this process's cgroup and of its ancestors."""
    for line in _read(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Inside a container the named folder may be absent: its limits are then at the top.
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            if controllers:
                v1 = root / "cpu" / folder
                fields = [_read(v1 / "cpu.cfs_quota_us"), _read(v1 / "cpu.cfs_period_us")]
            else:
                fields = _read(root / folder / "cpu.max").split()
            if len(fields) == 2 and all(field.isdigit() for field in fields):
                yield int(fields[0]) / int(fields[1])


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
