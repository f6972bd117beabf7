"""What callers may rely on, from both back ends.

With NEVERREAL_TEST_URL (and NEVERREAL_API_KEY), tests that running service of the shipped model.
"""

import base64
import contextlib
import io
import os
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.serving.running import serving
from benchmarks.serving.uploads import FORM_TYPE, as_form
from neverreal.png import sheet
from tests.serving.pictures import LOSSLESS, LOSSY, picture, raw_png, saved

URL = os.environ.get("NEVERREAL_TEST_URL")
KEY = os.environ.get("NEVERREAL_API_KEY", "") if URL else "test-key"
JPEG = saved(picture(), "JPEG")


@pytest.fixture(scope="module", params=["running"] if URL else ["embedded", "torchserve"])
def url(request):
    if URL:
        yield URL
        return
    workers = 2 if request.param == "embedded" else 1
    with serving("--backend", request.param, "--workers", workers, api_key=KEY) as server:
        yield server.url
        assert len(server.log.read_text().splitlines()) == 1, server.log.read_text()


@pytest.fixture(scope="module")
def client(url):
    headers = {"Authorization": f"Bearer {KEY}"} if KEY else {}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
        yield client


def assert_same_pixels(png, expected):
    assert np.abs(np.asarray(Image.open(io.BytesIO(png)), int) - expected).max() <= 1


def assert_answer(reply, expected):
    assert reply.status_code == 200, reply.text
    probabilities = pytest.approx(expected.probabilities, abs=1e-4)
    assert reply.json() == {**vars(expected), "probabilities": probabilities}


def assert_refused(reply, status, cause):
    assert reply.status_code == status, reply.text
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize("count", [1, 3, 37])
def test_every_format_and_method_gives_the_seeds_images(client, model, count):
    expected = model.generate("banana", count, seed=7)
    asked = {"label": "BaNaNa", "seed": 7, "count": count}
    for reply in (client.post("/generate", json=asked), client.get("/generate", params=asked)):
        assert (reply.headers["content-type"], reply.headers["x-seed"]) == ("image/png", "7")
        assert_same_pixels(reply.content, sheet(expected))
    as_json = client.post("/generate", json={**asked, "format": "json"}).json()
    assert (as_json["label"], as_json["seed"]) == ("banana", 7)
    as_zip = client.post("/generate", json={**asked, "format": "zip"})
    archive = zipfile.ZipFile(io.BytesIO(as_zip.content))
    for pixels, text, name in zip(expected, as_json["images"], archive.namelist(), strict=True):
        assert_same_pixels(base64.b64decode(text), pixels)
        assert_same_pixels(archive.read(name), pixels)


def test_a_random_seed_is_reported_and_repeats(client, model):
    first, second = (client.post("/generate", content='{"label": "apple"}') for _ in range(2))
    assert first.headers["x-seed"] != second.headers["x-seed"]
    assert_same_pixels(first.content, model.generate("apple", seed=int(first.headers["x-seed"]))[0])


def test_count_at_its_limit(client, model):
    limit = client.get("/model").json()["limits"]["count"]
    asked = {"label": "apple", "seed": 2**64 - 1, "count": limit, "format": "json"}
    images = client.post("/generate", json=asked).json()["images"]
    last = model.generate("apple", seed=2**64 - 1, start=limit - 1)[0]
    assert len(images) == limit
    assert_same_pixels(base64.b64decode(images[-1]), last)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"label": "kiwi"}', "apple, banana, orange"),
        (b'{"label": -1}', "label"),
        (b"{}", "label"),
        (b'{"label": "apple", "count": 1025}', "1024"),
        (b'{"label": "apple", "count": 0}', "count"),
        (b'{"label": "apple", "seed": -1}', "seed"),
        (b'{"label": "apple", "format": "gif"}', "format"),
        (b'{"label": "apple", "sead": 1}', "sead"),
        (b'{"label": "\\ud800"}', "JSON"),
        (b"label=apple", "JSON"),
        (b"\xff\xfe", "JSON"),
        (b"", "JSON"),
    ],
)
def test_bad_requests_to_generate(client, body, cause):
    assert_refused(client.post("/generate", content=body), 422, cause)


def test_bad_queries_routes_and_methods(client):
    assert_refused(client.get("/generate?label=apple&count=many"), 422, "count")
    assert_refused(client.get("/generate?label=apple&label=orange"), 422, "twice")
    assert_refused(client.post("/generate?count=3", json={"label": "apple"}), 422, "JSON")
    assert_refused(client.post("/classify?classifier=best", content=JPEG), 422, "synthetic")
    assert_refused(client.get("/classify"), 405, "POST")
    assert_refused(client.get("/predictions/networks"), 404, "/openapi.json")


@pytest.mark.parametrize("arm", ["synthetic", "real", "mixed"])
def test_each_classifier_answers_as_it_does_in_python(client, model, arm):
    reply = client.post(f"/classify?classifier={arm}", data={"note": "x"}, files={"file": JPEG})
    assert_answer(reply, model.classify(JPEG, arm))


@pytest.mark.parametrize(
    "kind",
    [
        "",
        "image/png",
        "application/json",
        "application/x-www-form-urlencoded",
        "multipart/form-data",
        FORM_TYPE,
    ],
)
def test_the_content_type_does_not_matter(client, model, kind):
    reply = client.post("/classify", content=JPEG, headers={"content-type": kind})
    assert_answer(reply, model.classify(JPEG))


@pytest.mark.parametrize("kind", ["transparent png", "16-bit png", "cmyk tiff", "transparent gif"])
def test_one_picture_gives_one_answer(client, model, kind):
    reply = client.post("/classify", files={"file": ("wrong.jpg", LOSSLESS[kind](), "image/jpeg")})
    assert_answer(reply, model.classify(picture()))


def test_phone_photographs(client, model):
    fifty_megapixels = saved(picture().convert("L").resize((8192, 6144), 0), "JPEG")
    for photo in (LOSSY["heic turned"](), LOSSY["avif turned"](), fifty_megapixels):
        assert_answer(client.post("/classify", files={"file": photo}), model.classify(photo))


BAD_UPLOADS = [
    (b"", 400, "empty"),
    (JPEG[:2000], 400, "truncated"),
    (b"just words", 415, "not an image"),
    (raw_png(20_000, 20_000), 413, "80 megapixels"),
]


def test_bad_uploads_never_fail_their_neighbours(client, model):
    good = [saved(picture().rotate(angle), "JPEG") for angle in range(0, 360, 15)]
    bodies = [body for i, photo in enumerate(good) for body in (photo, BAD_UPLOADS[i % 4][0])]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda body: client.post("/classify", content=body), bodies))
    for i, photo in enumerate(good):
        assert_answer(replies[2 * i], model.classify(photo))
        assert_refused(replies[2 * i + 1], *BAD_UPLOADS[i % 4][1:])


def test_callers_in_one_batch_get_their_own_images(client, model):
    orders = [{"label": model.classes[i % 3], "count": 1 + i % 4, "seed": i} for i in range(24)]
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(lambda order: client.post("/generate", json=order), orders)
    for order, reply in zip(orders, replies, strict=True):
        assert_same_pixels(reply.content, sheet(model.generate(**order)))


def test_bad_forms(client):
    def post(body, kind=FORM_TYPE):
        return client.post("/classify", content=body, headers={"content-type": kind})

    assert_refused(client.post("/classify", files={"image": JPEG}), 422, "`file`")
    assert_refused(client.post("/classify", files=[("file", b"x")] * 257), 422, "1 to 256")
    assert_refused(client.post("/classify", files=[("x", b"x")] * 999), 400, "fields")
    assert_refused(client.post("/classify", files={"file": b""}), 400, "empty")
    assert_refused(post(as_form(JPEG)[:-50]), 400, "truncated")
    assert_refused(post(as_form(JPEG).replace(b"Content-Type:", b"Content Type")), 400, "malformed")
    assert_refused(post(as_form(JPEG), "multipart/form-data"), 400, "boundary")


def test_large_bodies_are_refused_with_or_without_a_length(client):
    mebibytes = (client.get("/model").json()["limits"]["upload_bytes"] >> 20) + 1
    for headers in ({}, {"content-length": str(mebibytes << 20)}):
        pieces = (bytes(2**20) for _ in range(mebibytes))
        assert_refused(client.post("/classify", content=pieces, headers=headers), 413, "64 MiB")
    assert_refused(client.post("/generate", content=bytes(2**17)), 413, "64 KiB")


def test_a_refusal_reaches_a_caller_that_sends_everything_first(client):
    with contextlib.closing(HTTPConnection(client.base_url.netloc.decode(), timeout=120)) as link:
        headers = {"Authorization": f"Bearer {KEY}", "Connection": "close"}
        link.request("POST", "/classify?classifier=best", bytes(20 * 2**20), headers)
        assert link.getresponse().status == 422


def test_an_offer_of_http_2_does_not_lose_the_body(client, model):
    """Java's HttpClient and `curl --http2` make it."""
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMA"}
    for _ in range(2):
        assert_answer(client.post("/classify", content=JPEG, headers=offer), model.classify(JPEG))


def test_endless_headers_are_cut_off(client):
    address = (client.base_url.host, client.base_url.port)
    with socket.create_connection(address, 120) as link, pytest.raises(ConnectionError):
        link.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 2**25)


def test_model_describes_itself(client, model):
    card = client.get("/model").json()
    assert model.manifest.model_dump(mode="json").items() <= card.items()
    assert card["device"] in ("cpu", "cuda")


def test_only_the_model_routes_need_the_key(client):
    if not KEY:
        pytest.skip("the service has no key")
    for offered in ("", "Bearer", f"Bearer {KEY}x", f"Basic {KEY}", "Bearer é".encode()):
        for method, path in [("GET", "/model"), ("GET", "/generate"), ("POST", "/classify")]:
            reply = client.request(method, path, headers={"authorization": offered})
            assert_refused(reply, 401, "API key")
    for path in ("/", "/page.css", "/page.js", "/healthz", "/readyz", "/metrics", "/openapi.json"):
        assert client.get(path, headers={"authorization": ""}).status_code == 200


def test_the_page_may_load_nothing_from_elsewhere(client):
    reply = client.get("/")
    assert reply.headers["content-type"].startswith("text/html")
    assert "default-src 'none'" in reply.headers["content-security-policy"]


def test_metrics_count_and_callers_cannot_add_series(client):
    def exercise(word):
        client.get(f"/{word}")
        client.get(f"/generate?label={word}")
        client.post(f"/classify?classifier={word}")
        client.get("/generate?label=apple")
        label = client.post("/classify", content=JPEG).json()["label"]
        client.get("/metrics")
        families = text_string_to_metric_families(client.get("/metrics").text)
        return label, {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    (label, before), (_, after) = exercise("first"), exercise("second")
    assert before.keys() == after.keys()
    for series in [
        ("neverreal_predictions_total", "synthetic", label),
        ("neverreal_generated_images_total", "apple"),
        ("neverreal_requests_total", "other", "404"),
        ("neverreal_request_duration_seconds_count", "other"),
        ("neverreal_batch_size_count", "classifier"),
    ]:
        assert after[series] == before[series] + 1


def test_the_classifier_may_be_a_form_field(client, model):
    form = {"files": {"file": JPEG}, "data": {"classifier": "real"}}
    assert_answer(client.post("/classify", **form), model.classify(JPEG, "real"))
    assert_refused(client.post("/classify?classifier=mixed", **form), 422, "two classifiers")


def test_base64_json_as_clients_write_it(client, model):
    text = base64.b64encode(JPEG).decode()
    for body in (
        {"image": text},
        {"inputs": f"data:image/jpeg;base64,{text}"},
        {"image": base64.encodebytes(JPEG).decode()},
        {"image": base64.urlsafe_b64encode(JPEG).decode().rstrip("=")},
    ):
        assert_answer(client.post("/classify", json=body), model.classify(JPEG))
    reply = client.post("/classify", content=f'\ufeff{{"classifier": "real", "image": "{text}"}}')
    assert_answer(reply, model.classify(JPEG, "real"))


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{}", 422, "`image`"),
        (b'{"image": "AA", "inputs": "AA"}', 422, "one of"),
        (b'{"image": 7}', 422, "image"),
        (b'{"image": "AA", "topk": 1}', 422, "topk"),
        (b'{"image": "AA", "top_k": 0}', 422, "top_k"),
        (b'{"image": "AA', 422, "JSON"),
        (b'{"images": []}', 422, "0 images"),
        pytest.param(b'{"images": [' + b"0," * 10**5, 422, "too many", id="endless"),
        (b'{"image": "photos/cat.jpg"}', 400, "not base64"),
        (b'{"image": ""}', 400, "empty"),
        (b'{"image": "d29yZHM="}', 415, "not an image"),
    ],
)
def test_bad_json_to_classify(client, body, status, cause):
    assert_refused(client.post("/classify", content=body), status, cause)


def test_top_k_keeps_the_likeliest_in_order(client, model):
    chances, text = model.classify(JPEG).probabilities, base64.b64encode(JPEG).decode()
    order = sorted(chances, key=chances.get, reverse=True)
    for count, reply in [
        (1, client.post("/classify?top_k=1", content=JPEG)),
        (2, client.post("/classify", files={"file": JPEG}, data={"top_k": 2})),
        (2, client.post("/classify", json={"inputs": text, "parameters": {"top_k": 2}})),
        (9, client.post("/classify", json={"image": text, "top_k": 9})),
    ]:
        given = reply.json()["probabilities"]
        assert list(given) == order[:count]
        assert given == pytest.approx({name: chances[name] for name in given}, abs=1e-4)
    for value in ("0", "-1", "1.5", "all", ""):
        assert_refused(client.post(f"/classify?top_k={value}", content=JPEG), 422, "top_k")


def test_several_images_get_a_list_in_which_a_bad_one_fails_alone(client, model):
    images = [saved(picture().rotate(angle), "JPEG") for angle in range(0, 360, 60)]
    images[2] = b"just words"
    names = [f"é {number}.jpg" for number in range(len(images))]
    form = client.post(
        "/classify", files=[("file", each) for each in zip(names, images, strict=True)]
    )
    texts = [base64.b64encode(image).decode() for image in images]
    assert [entry["filename"] for entry in form.json()] == names
    for reply in (form, client.post("/classify", json={"images": texts})):
        for image, entry in zip(images, reply.json(), strict=True):
            if image is images[2]:
                assert (entry["status"], "not an image" in entry["detail"]) == (415, True)
            else:
                expected = model.classify(image).probabilities
                assert entry["probabilities"] == pytest.approx(expected, abs=1e-4)
    assert len(client.post("/classify", files={"files": JPEG}).json()) == 1
