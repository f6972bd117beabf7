"""Joining a Ray cluster, or starting a private one that speaks to nothing beyond this machine."""

import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from unittest.mock import patch

from neverreal.cores import available_cores
from neverreal.errors import NeverrealError

_CONNECT_SECONDS = 10
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
_ANY_CLUSTER = {"RAY_USAGE_STATS_ENABLED": "0"}
_PRIVATE_CLUSTER = {
    "RAY_AUTH_MODE": "token",  # other users of this machine can reach its loopback too
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite the name: listen on loopback only
}


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[ModuleType]:
    """`ray`, connected. A connection that the calling program made is used and left open."""
    environment = dict(_ANY_CLUSTER)
    if address == "local":
        environment |= {**_PRIVATE_CLUSTER, "RAY_AUTH_TOKEN": _TOKEN}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, environment))
        import ray

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            with _keeping_sigterm_handler():
                if address == "local":
                    _start(ray, workers or available_cores())
                else:
                    _join(ray, address)
        yield ray


# Ray reads the token once in a process, so every private cluster of this process shares it.
_TOKEN = secrets.token_hex(32)


def _start(ray: ModuleType, cpus: int) -> None:
    # Ray's API server asks the cloud metadata address where it is running, even with the dashboard
    # and usage statistics off, and no option leaves that server out. Jobs do not need it.
    with (
        patch("ray._private.node.Node.start_api_server"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # if ray was imported before
    ):
        try:
            ray.init("local", num_cpus=cpus, include_dashboard=False, **_QUIET)
        except Exception as error:  # what Ray raises when a busy machine makes it time out
            raise NeverrealError(
                f"Ray did not start ({_first_line(error)}): try again, or leave --ray out."
            ) from error


def _join(ray: ModuleType, address: str) -> None:
    if address != "auto":
        _check_reachable(address)
    try:
        ray.init(address, **_QUIET)
    except ray.exceptions.AuthenticationError as error:
        raise NeverrealError(
            f"The Ray cluster at {address} wants its token: set RAY_AUTH_MODE=token, and "
            "RAY_AUTH_TOKEN to the token that the cluster was started with."
        ) from error
    except (ConnectionError, RuntimeError) as error:
        cause = _first_line(error.__cause__ or error)
        raise NeverrealError(
            f"Cannot join the Ray cluster at {address} ({cause}): run this on one of its nodes, "
            f"with its token; `ray start --address {address} --num-cpus 0` makes this machine one."
        ) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def _check_reachable(address: str) -> None:
    """Ray itself keeps trying a wrong address for minutes."""
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdigit() or int(port) > 65535:
        raise NeverrealError(f"--ray takes HOST:PORT of the head, auto or local, not {address}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise NeverrealError(
            f"Nothing answers at {address} ({error.strerror or error}): start the Ray head, "
            "or give --ray local."
        ) from error


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
