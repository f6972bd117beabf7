"""Run where only the wheel is installed: it generates, classifies and serves without torch."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import neverreal

COMMAND = Path(sys.executable).with_name("neverreal")


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=120)


assert find_spec("torch") is None
assert Path(neverreal.__file__).is_relative_to(sys.prefix), neverreal.__file__

run("generate", "banana", "--count", "3", "--seed", "1", "--out", "fakes").check_returncode()
first, _, _ = map(json.loads, run("classify", "fakes", "--json").stdout.splitlines())
assert list(first["probabilities"]) == ["apple", "banana", "orange"], first

refusal = run("grid", "fakes", "--out", "study")
assert refusal.returncode and "neverreal[train]" in refusal.stderr, refusal.stderr
assert "Traceback" not in refusal.stderr, refusal.stderr

server = subprocess.Popen([COMMAND, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True)
try:
    (url,) = re.findall(r"http://127\.0\.0\.1:\d+", server.stdout.readline())
    fetch = build_opener(ProxyHandler({})).open
    image = fetch(f"{url}/generate?label=banana&seed=1", timeout=60).read()
    assert json.load(fetch(f"{url}/classify", image, timeout=60))["label"] == first["label"]
    assert b"<html" in fetch(url, timeout=60).read()
finally:
    server.terminate()
assert server.wait(60) == 0
print("The wheel generates, classifies and serves without torch.")
