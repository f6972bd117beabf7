"""Starting a private TorchServe, and starting it again when it dies or stops answering."""

import contextlib
import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from neverreal.bundle import Bundle
from neverreal.errors import NeverrealError, Unavailable
from neverreal.runtime import Device, Runtime, probe

if not all(map(find_spec, ("ts", "model_archiver", "torch", "yaml"))):
    raise NeverrealError(
        "This back end needs TorchServe: run `pip install 'neverreal[torchserve]'`."
    )

from neverreal.torchserve.archives import write_archive
from neverreal.torchserve.client import Address, RemoteNetworks
from neverreal.torchserve.process import QUIET_AND_SMALL, TorchServe, find_java

_START_SECONDS = 180
_SILENCE_SECONDS = 60  # TorchServe gets this long to replace dead workers by itself
_PROBE_SECONDS = 5

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def launch(
    bundle: Bundle, runtime: Runtime, device: Device, workers: int
) -> Iterator[RemoteNetworks]:
    """Yields once a real prediction has come back."""
    find_java()
    with tempfile.TemporaryDirectory(prefix="neverreal-") as folder:
        if len(folder) > 80:  # the workers' sockets are in it, and their paths are limited
            raise NeverrealError(f"{folder} is too long a path for TorchServe; set TMPDIR=/tmp.")
        write_archive(bundle, "networks", Path(folder) / "store", runtime, device)
        supervisor = _Supervisor(bundle, Path(folder), workers)
        try:
            supervisor.start()
            supervisor.watcher.start()
            yield supervisor.networks
        finally:
            supervisor.stop()


class _Supervisor:
    def __init__(self, bundle: Bundle, folder: Path, workers: int) -> None:
        self.networks = RemoteNetworks(workers)
        self.watcher = threading.Thread(target=self._watch, daemon=True)
        self._bundle = bundle
        self._folder = folder
        self._server: TorchServe | None = None
        self._stopping = threading.Event()
        self._replacing = threading.Lock()

    def start(self) -> None:
        with self._replacing:
            self._stop_server()
            if self._stopping.is_set():
                return
            # The handler chooses the device, so TorchServe need not look for GPUs.
            settings = {**QUIET_AND_SMALL, "number_of_gpu": 0}
            server = self._server = TorchServe(self._folder, self.networks.streams, settings)
        trial = RemoteNetworks(1)  # callers get a prompt 503 until this one is answered
        deadline = time.monotonic() + _START_SECONDS
        while not self._stopping.wait(0.1):
            if server.process.poll() is not None or time.monotonic() > deadline:
                cause = server.last_words()
                old = cause.startswith("Error:") or "UnsupportedClassVersionError" in cause
                advice = "It needs Java 17." if old else "--backend embedded does without it."
                raise NeverrealError(f"TorchServe did not start ({cause}). {advice}")
            if token := server.token():
                trial.address = Address(server.port, token)
                with contextlib.suppress(Unavailable):
                    probe(self._bundle, trial)
                    self.networks.device, self.networks.seconds = trial.describe()
                    self.networks.address = trial.address
                    return

    def stop(self) -> None:
        self._stopping.set()
        with self._replacing:
            self._stop_server()

    def _stop_server(self) -> None:
        self.networks.address = None
        if self._server:
            self._server.stop()
            self._server = None

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                cause = self._wait_for_failure()
                if not self._stopping.is_set():
                    logger.warning("TorchServe %s; starting it again.", cause)
                    self.start()
            except (NeverrealError, OSError) as error:
                logger.error("%s", error)
                self._stopping.wait(_PROBE_SECONDS)

    def _wait_for_failure(self) -> str:
        server = self._server
        answered = probed = time.monotonic()
        while server and server.process.poll() is None and not self._stopping.wait(0.2):
            if time.monotonic() - probed > _PROBE_SECONDS:
                with contextlib.suppress(NeverrealError):
                    probe(self._bundle, self.networks)
                    answered = time.monotonic()
                probed = time.monotonic()
                if probed - answered > _SILENCE_SECONDS:
                    return "stopped answering"
        return "ended"
