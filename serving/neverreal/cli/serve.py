"""`neverreal serve`."""

import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neverreal.cli import options
from neverreal.terminal import printable

if TYPE_CHECKING:
    from neverreal.runtime import Device, Runtime


@click.command()
@options.model
@options.classifier
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@click.option(
    "--backend",
    type=click.Choice(["embedded", "torchserve"]),
    default="embedded",
    show_default=True,
    help="torchserve starts, watches and stops a private TorchServe; it needs Java 17.",
)
@options.runtime
@options.device
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    help="Processes, or TorchServe workers.  [default: one a core; at most 4 on TorchServe]",
)
@click.option(
    "--cors-origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="A site whose pages may call the service; repeat it for several.  [default: none]",
)
@click.option(
    "--root-path",
    default="",
    metavar="PATH",
    help="The prefix under which a proxy publishes the service, whether or not it strips it.",
)
@click.option("--access-log", is_flag=True, help="Print one line for each request.")
def serve(
    folder: Path | None,
    classifier: str | None,
    host: str,
    port: int,
    backend: str,
    runtime: "Runtime",
    device: "Device",
    workers: int | None,
    origins: tuple[str, ...],
    root_path: str,
    access_log: bool,
) -> None:
    """Serve /generate, /classify and a page over HTTP.

    When NEVERREAL_API_KEY is set, callers must send it as a bearer token.
    """
    options.one_thread_a_call()
    # uvicorn takes these over while it serves, finishes its requests, then raises them again.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))

    from neverreal.api import server
    from neverreal.api.app import Service
    from neverreal.api.engine import Engine
    from neverreal.api.settings import Settings, parse_origin, parse_root_path
    from neverreal.bundle import open_bundle
    from neverreal.cores import available_cores
    from neverreal.model import Model
    from neverreal.runtime import Networks, open_networks

    api_key = os.environ.get("NEVERREAL_API_KEY", "").strip()
    settings = Settings(
        api_key, access_log, tuple(map(parse_origin, origins)), parse_root_path(root_path)
    )
    bundle = open_bundle(folder)
    default = bundle.manifest.choose_classifier(classifier) if classifier is not None else None
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(server.bind(host, port))
        networks: Networks
        if backend == "torchserve":
            from neverreal.torchserve.launcher import launch

            remote = workers or min(4, available_cores())
            networks = stack.enter_context(launch(bundle, runtime, device, remote))
        else:
            networks = open_networks(bundle, runtime, device)
        workers = workers or available_cores()
        # CUDA and TorchServe's supervisor survive no fork, and only Linux deals out connections.
        forks = (backend, networks.device, sys.platform) == ("embedded", "cpu", "linux")
        model = Model(bundle, networks, default)
        engine = Engine(model, workers, workers if forks else 1, inline=forks)
        stack.callback(engine.close)
        about = {"backend": backend, "runtime": runtime, "device": networks.device}
        listeners = server.listen(listener, engine.processes)
        url = server.url_of(listeners[0]) + settings.root_path
        key = "API key required" if api_key else "no API key"
        how = ", ".join([f"{model.default_classifier} classifier", *about.values(), key])
        click.echo(f"Serving {len(bundle.manifest.classes)} classes at {url} ({printable(how)})")
        server.run(Service(engine, about, settings), listeners, forks)
