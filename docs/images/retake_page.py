"""Retakes page.png from the shipped model: `python docs/images/retake_page.py`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
from playwright.sync_api import expect, sync_playwright


@click.command(help=__doc__)
@click.option("--out", type=Path, default=Path(__file__).with_name("page.png"))
@click.option("--label", default="apple", show_default=True)
@click.option("--seed", default="7", show_default=True)
@click.option("--width", default=1280, show_default=True)
@click.option("--dark", is_flag=True)
@click.option("--port", default="8000", show_default=True, help="It shows in the curl lines.")
def retake(out: Path, label: str, seed: str, width: int, dark: bool, port: str) -> None:
    command = [sys.executable, "-m", "neverreal", "serve", "--port", port]
    keyless = {**os.environ, "NEVERREAL_API_KEY": ""}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=keyless) as server:
        try:
            assert server.stdout
            url = re.search(r"http://\S+", server.stdout.readline())
            if not url:
                raise click.ClickException("The service did not start.")
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(
                    viewport={"width": width, "height": 600},
                    device_scale_factor=1.5,
                    color_scheme="dark" if dark else "light",
                    reduced_motion="reduce",
                    has_touch=width < 600,
                )
                page.goto(url[0])
                page.get_by_alt_text(re.compile("^Fake .* 1$")).wait_for()
                page.locator("#classes").get_by_text(label, exact=True).click()
                page.get_by_alt_text(f"Fake {label} 1", exact=True).wait_for()
                page.get_by_label("Seed").fill(seed)
                page.get_by_label("Seed").blur()
                expect(page.locator("#generate-curl")).to_contain_text(f"seed={seed}'")
                page.get_by_alt_text(f"Fake {label} 9").click()
                page.locator("#results[aria-busy=false]").wait_for()
                page.mouse.move(0, 0)
                page.screenshot(path=out, full_page=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    retake()
