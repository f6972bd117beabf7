"""Runs a `docker build` whose every http:// address is answered from a folder.

A build cannot mount a folder without BuildKit, and copying gigabytes of wheels into a layer
takes minutes. Docker keeps proxy arguments out of the cache key and the image's history, so
the port can be any free one and leaves no trace.

Usage: offline_proxy.py FOLDER docker build ...
"""

import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class FolderProxy(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def translate_path(self, path: str) -> str:
        return super().translate_path(urlsplit(path).path)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # uv opens 50 connections at once


def main(folder: str, *build: str) -> int:
    server = Server(("127.0.0.1", 0), partial(FolderProxy, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    proxy = f"http://127.0.0.1:{server.server_port}"
    arguments = [f"--build-arg={name}={proxy}" for name in ("http_proxy", "HTTP_PROXY")]
    try:
        return subprocess.call([*build, "--network=host", *arguments])
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
