"""The page, in Chromium, against the real service."""

import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

from neverreal.bundle import shipped_model
from tests.serving.models import SLOW_CARD, WITHHELD, write_model

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

ARMS = ("synthetic", "real", "mixed")


@contextmanager
def serving(folder, key="", options=()):
    command = [
        sys.executable,
        "-m",
        "neverreal",
        "serve",
        "--port",
        "0",
        "--model",
        folder,
        *options,
    ]
    environment = {**os.environ, "NEVERREAL_API_KEY": key}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def url():
    with serving(shipped_model()) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens the page, and afterwards checks that it broke no rule and called no other host."""
    faults = []

    def open_page(address, **options):
        permissions = ["clipboard-read", "clipboard-write"]
        page = browser.new_page(permissions=permissions, reduced_motion="reduce", **options)
        own = (address, "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert faults == []


def pixels_of(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def fake_bytes(page, index):
    source = page.locator("#sheet img").nth(index).get_attribute("src")
    return base64.b64decode(source.partition(",")[2])


def expect_answers(page, url, picture):
    for arm in ARMS:
        answer = page.request.post(f"{url}/classify?classifier={arm}", data=picture).json()
        expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
        expect(page.locator(f".answers .{arm}")).to_have_text(answer["label"])
        shown = [float(text[:-1]) for text in page.locator(f".{arm} .share").all_inner_texts()]
        assert shown == pytest.approx([100 * p for p in answer["probabilities"].values()], abs=0.06)


def run_copied(page, name, folder, key=""):
    button = page.get_by_label(f"Copy the {name} command")
    button.click()
    expect(button).to_have_text("Copied")
    line = page.evaluate("navigator.clipboard.readText()")
    assert not key or key not in line
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    environment = {**os.environ, "NEVERREAL_API_KEY": key, "no_proxy": "*"}
    return subprocess.check_output(line, shell=True, cwd=folder, env=environment)


def test_generating_by_keyboard_then_downloading(visit, url, tmp_path):
    page = visit(url)
    expect(page.locator(".answers .synthetic")).not_to_have_text("–")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_alt_text("Fake banana 1", exact=True)).to_be_visible()
    for key in ("Tab", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#picture-name")).to_have_text("Showing fake banana 8.")
    expect_answers(page, url, fake_bytes(page, 7))

    before = page.get_by_label("Seed").input_value()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Seed")).not_to_have_value(re.compile(f"^({before})?$"))
    page.keyboard.press("Tab")
    seed = 2**64 - 1  # more than a JavaScript number holds
    page.keyboard.type(f"{seed}\n")
    expect(page.locator("#generate-curl")).to_contain_text(f"seed={seed}")
    expected = page.request.get(f"{url}/generate?label=banana&seed={seed}").body()
    assert np.abs(pixels_of(fake_bytes(page, 0)).astype(int) - pixels_of(expected)).max() <= 1

    for button in ("Download a zip", "Download the sheet"):
        with page.expect_download() as download:
            page.get_by_label(button).click()
        download.value.save_as(tmp_path / "saved" / download.value.suggested_filename)
    with zipfile.ZipFile(tmp_path / f"saved/fakes-{seed}.zip") as zipped:
        assert len(zipped.namelist()) == page.locator("#sheet img").count()
    run_copied(page, "generate", tmp_path)
    sheet = f"fakes-{seed}.png"
    assert (tmp_path / sheet).read_bytes() == (tmp_path / "saved" / sheet).read_bytes()

    page.get_by_label("Seed").fill("many")
    page.keyboard.press("Enter")
    expect(page.locator("#generate-error")).to_contain_text("seed")


SEND = """([kind, name, encoded]) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], name));
  document.body.dispatchEvent(kind === "drop"
    ? new DragEvent(kind, { dataTransfer: transfer, bubbles: true })
    : new ClipboardEvent(kind, { clipboardData: transfer, bubbles: true }));
}"""


def test_every_way_to_give_a_picture_on_a_phone(visit, url, draw, tmp_path):
    page = visit(url, viewport={"width": 320, "height": 640}, has_touch=True, color_scheme="dark")
    page.get_by_alt_text("Fake apple 3", exact=True).tap()
    expect(page.locator("#results")).to_be_in_viewport()
    expect_answers(page, url, fake_bytes(page, 2))

    for seed, way in enumerate(("drop", "paste", "Take a photo", "Choose a file")):
        path = tmp_path / f"it's $HOME; <b>{seed}.jpg"
        draw(("apple", "banana")[seed % 2], seed).save(path)
        if way in ("drop", "paste"):
            page.evaluate(SEND, [way, path.name, base64.b64encode(path.read_bytes()).decode()])
        else:
            with page.expect_file_chooser() as chooser:
                page.get_by_role("button", name=way).tap()
            chooser.value.set_files(path)
        expect(page.locator("#picture-name")).to_contain_text(path.name)
        expect_answers(page, url, path.read_bytes())
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    reply = json.loads(run_copied(page, "classify", tmp_path))
    expect(page.locator(".answers .synthetic")).to_have_text(reply["label"])

    page.evaluate(SEND, ["drop", "notes.jpg", base64.b64encode(b"a shopping list").decode()])
    expect(page.locator("#classify-error")).to_contain_text("not an image")
    expect(page.locator(".answers td")).to_have_text(["–"] * 3)

    for arm, card in page.request.get(f"{url}/model").json()["classifiers"].items():
        expect(page.locator(f"thead .{arm}")).to_contain_text(card["learned_from"])
        shown = [
            float(text[:-1]) for text in page.locator(f"tfoot .{arm} strong").all_inner_texts()
        ]
        measured = [100 * found["accuracy"] for found in card["accuracies"].values()]
        assert shown == pytest.approx(measured, abs=0.06)
    expect(page.get_by_text("always chooses among its 3 classes")).to_be_visible()


def test_an_api_key_and_names_that_look_like_markup(visit, copy_model, tmp_path):
    classes, key = ["<img src=x> & 'it'", "pêche", "$(true)"], "clé-€-secret"
    with serving(copy_model(classes=classes, warnings=["<b>collapsed</b>"]), key) as url:
        page = visit(url)
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.locator("#page-error")).to_contain_text("refused")
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#classes label")).to_have_text(classes)
        expect(page.locator("#warnings")).to_have_text("<b>collapsed</b>")

        page.reload()
        expect(page.locator(".chosen")).to_have_count(3)
        expect(page.locator("tbody th")).to_have_text(["Answer", *classes, "Looks familiar"])
        run_copied(page, "generate", tmp_path, key)
        assert Image.open(next(tmp_path.glob("fakes-*.png"))).format == "PNG"

    page.get_by_role("button", name="New fakes").click()
    expect(page.locator("#generate-error")).to_contain_text("did not answer")


def test_other_classifiers_and_a_withheld_class_under_a_prefix(visit, tmp_path):
    folder = write_model(tmp_path / "model", slow=True, generator={"withheld": WITHHELD})
    with serving(folder, options=("--root-path", "/ml/fruit")) as url:
        page = visit(url)
        expect(page.locator(".chosen")).to_have_count(4)
        expect(page.locator("thead strong")).to_have_text(["pretrained", *ARMS])
        expect(page.locator("#classes label")).to_have_text(["apple", "orange"])
        expect(page.locator("#not-generated")).to_contain_text(WITHHELD["banana"])
        expect(page.locator("#backbones")).to_contain_text("stand_in (Apache-2.0)")
        expect(page.locator("#classify-curl")).to_contain_text(f"{url}/classify?classifier=pretr")


def test_a_model_with_no_generator(visit, draw, tmp_path):
    cards = {"pretrained": SLOW_CARD}
    with serving(write_model(tmp_path / "m", slow=True, generator=None, classifiers=cards)) as url:
        page = visit(url)
        expect(page.locator("#not-generated")).to_contain_text("no generator")
        expect(page.get_by_role("button", name="New fakes")).to_be_hidden()
        expect(page.locator("tfoot")).to_contain_text("Balanced accuracy, test85.0%70.0–90.0%")
        draw("apple", 0).save(tmp_path / "red.png")
        page.locator("#file").set_input_files(tmp_path / "red.png")
        expect(page.locator(".answers td")).to_have_text(["apple"])
