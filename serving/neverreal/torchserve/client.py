"""The networks, run by TorchServe's workers."""

import http.client
import json
import threading
from typing import NamedTuple

from numpy.typing import NDArray

from neverreal.errors import NeverrealError, Unavailable
from neverreal.torchserve.tensors import DESCRIBE, pack, unpack

_TIMEOUT_SECONDS = 20
_ATTEMPTS = 3


class Address(NamedTuple):
    port: int
    token: str


class RemoteNetworks:
    """Keeps one connection for each calling thread."""

    def __init__(self, workers: int) -> None:
        self.device = "cpu"
        self.streams = workers
        self.seconds: dict[str, float] = {}
        self.address: Address | None = None  # None while TorchServe is down
        self._local = threading.local()

    def run(self, name: str, *inputs: NDArray) -> NDArray:
        return unpack(self._call(pack(name, *inputs)))[1][0]

    def describe(self) -> tuple[str, dict[str, float]]:
        """A worker's `device` and `seconds`."""
        device, seconds = json.loads(self._call(pack(DESCRIBE)))
        return device, seconds

    def _call(self, message: bytes) -> bytes:
        # A call has no side effects, so one that died with its worker can go to another.
        for _ in range(_ATTEMPTS):
            address = self.address
            if address is None:
                break
            try:
                status, reason, body = self._post(address, message)
            except TimeoutError:
                break
            except (OSError, http.client.HTTPException):
                continue
            if status == 200:
                return body
            if reason == "Refused":
                raise NeverrealError(json.loads(body)["detail"])
        raise Unavailable("TorchServe is restarting or not answering; try again in a few seconds.")

    def _post(self, address: Address, message: bytes) -> tuple[int, str, bytes]:
        connection = getattr(self._local, "connection", None)
        if connection is None or connection.port != address.port:
            connection = http.client.HTTPConnection("127.0.0.1", address.port, _TIMEOUT_SECONDS)
            self._local.connection = connection
        headers = {
            "Authorization": f"Bearer {address.token}",
            "Content-Type": "application/octet-stream",
        }
        try:
            connection.request("POST", "/predictions/networks", message, headers)
            response = connection.getresponse()
            return response.status, response.reason, response.read()
        except BaseException:
            connection.close()
            raise
