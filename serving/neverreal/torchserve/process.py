"""One TorchServe process: loopback only, in a private folder, and never left behind."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import ts

from neverreal.errors import NeverrealError
from neverreal.torchserve.tensors import VISIBLE_GPUS

_MAX_MESSAGE_BYTES = 80 * 2**20
QUIET_AND_SMALL = {
    "number_of_netty_threads": 1,
    "netty_client_threads": 1,
    "disable_system_metrics": "true",
    "enable_metrics_api": "false",
    "max_request_size": _MAX_MESSAGE_BYTES,
    "max_response_size": _MAX_MESSAGE_BYTES,
    "vmargs": "-Xmx512m -Xms32m -XX:+UseSerialGC -XX:-UsePerfData",
    "log_config": Path(__file__).with_name("log4j2.xml"),
}


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    if java is None:
        raise NeverrealError(
            f"TorchServe needs Java 17, and there is no java in {'JAVA_HOME' if home else 'PATH'}. "
            "Install openjdk-17-jre-headless, or use --backend embedded."
        )
    return java


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class TorchServe:
    """Serves every archive in `folder/store`, and keeps its own files in `folder/run`."""

    def __init__(self, folder: Path, workers: int, settings: Mapping[str, object]) -> None:
        self.port = free_port()
        self._run = folder.resolve() / "run"
        shutil.rmtree(self._run, ignore_errors=True)
        self._run.mkdir(mode=0o700)
        properties = {
            "inference_address": f"http://127.0.0.1:{self.port}",
            # Unused, but they cannot be turned off. Port 0 keeps instances from colliding.
            "management_address": "http://127.0.0.1:0",
            "metrics_address": "http://127.0.0.1:0",
            "grpc_inference_port": 0,
            "grpc_management_port": 0,
            "initial_worker_port": free_port(),  # used where Unix sockets are not
            "allowed_urls": "^$",
            "token_expiration_min": 100 * 365 * 24 * 60,
            "model_store": "../store",
            "load_models": "all",
            "default_workers_per_model": workers,
            **settings,
        }
        options = str(properties.pop("vmargs", "")).split()
        if log_config := properties.pop("log_config", None):
            options.append(f"-Dlog4j.configurationFile={Path(str(log_config)).as_uri()}")
        lines = (f"{name}={value}\n" for name, value in properties.items())
        (self._run / "config.properties").write_text("".join(lines))
        self.process = self._start(options)
        # The pipe closes however we end, even by SIGKILL; the shell then ends Java and its workers.
        clean_up = 'read _; kill -9 "-$0"; rm -rf "$1/run" "$1/store"; rmdir "$1"'
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", clean_up, str(self.process.pid), self._run.parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _start(self, options: list[str]) -> subprocess.Popen[bytes]:
        # The `torchserve` command builds this same line, but then lets go of Java.
        package = Path(ts.__file__).resolve().parent
        command = [
            *(find_java(), *options, f"-Dmodel_server_home={package.parent}"),
            *(f"-Djava.io.tmpdir={self._run}", "-cp", str(package / "frontend" / "*")),
            *("org.pytorch.serve.ModelServer", "--python", sys.executable),
            *("-f", "config.properties", "-ncs"),
        ]
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TS_", "NEVERREAL_"))
        }
        environment.update(OMP_NUM_THREADS="1", TMPDIR=str(self._run), LOG_LOCATION="logs")
        if "CUDA_VISIBLE_DEVICES" in environment:
            environment[VISIBLE_GPUS] = environment["CUDA_VISIBLE_DEVICES"]
            environment["CUDA_VISIBLE_DEVICES"] = ""
        with (self._run / "output.log").open("wb") as log:
            return subprocess.Popen(
                command,
                cwd=self._run,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def token(self) -> str | None:
        """The key for predictions, once TorchServe has written it."""
        try:
            return json.loads((self._run / "key_file.json").read_bytes())["inference"]["key"]
        except (OSError, ValueError):
            return None

    def last_words(self) -> str:
        """The most telling line of its output."""
        lines = (self._run / "output.log").read_text(errors="replace").splitlines()
        errors = [line for line in lines if "Error" in line or "Exception" in line]
        return (errors or lines or ["no output"])[-1].strip()[-300:]

    def stop(self) -> None:
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(3)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._guard.kill()
        self._guard.communicate()
