"""A temporary folder for a user's photographs, which outlives no run for long."""

import contextlib
import os
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from filelock import FileLock

_PREFIX = "neverreal-unpacked-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Removed at the end or on SIGTERM; after a kill, by the next `remove_abandoned`."""
    folder = Path(tempfile.gettempdir()).resolve() / f"{_PREFIX}{secrets.token_hex(8)}"
    # The lock comes first, so that a folder whose lock is free has lost its process.
    try:
        with FileLock(_lock_of(folder)), _removed_on_signals(folder):
            try:
                folder.mkdir(0o700)
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        _lock_of(folder).unlink(missing_ok=True)


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}{'?' * 16}"):
        with contextlib.suppress(OSError):  # in use, or another user's
            if folder.is_symlink() or not os.access(folder, os.W_OK):
                continue
            with FileLock(_lock_of(folder), blocking=False):
                shutil.rmtree(folder)
            _lock_of(folder).unlink()


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".lock")


@contextmanager
def _removed_on_signals(folder: Path) -> Iterator[None]:
    """Takes over only the signals that would end the process without unwinding it."""

    def remove_and_end(number: int, frame: FrameType | None) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        _lock_of(folder).unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's first process does not die of it

    endings = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    in_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in endings if in_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
