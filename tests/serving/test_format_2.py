"""Models with a slow classifier of its own size, withheld classes, no generator, or levels."""

import json

import numpy as np
import pytest
from PIL import Image

import neverreal
from benchmarks.serving.running import serving
from neverreal import NeverrealError
from neverreal.api import limits
from neverreal.bundle import open_bundle, pack_model
from neverreal.images import decode
from tests.serving.in_process import Local, until
from tests.serving.models import SIDE, WITHHELD, slow_answer, write_model
from tests.serving.pictures import picture, saved

JPEG = saved(picture(), "JPEG")
DIM = np.full((40, 50), 1000, np.uint16)  # half way up the scale below, and black without it
LEVELS = {"black": 0, "white": 2000}


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rich") / "model"
    changes = {"generator": {"withheld": WITHHELD}, "levels": LEVELS}
    return neverreal.load(write_model(folder, slow=True, **changes), device="cpu")


def chances(answer):
    return pytest.approx(list(answer["probabilities"].values()), abs=1e-4)


def test_format_1_reads_as_the_defaults(model):
    manifest = model.manifest
    assert (manifest.format, model.default_classifier, manifest.levels) == (1, "synthetic", None)
    assert (manifest.generator.family, model.generated_classes) == ("scratch", model.classes)


@pytest.mark.parametrize("runtime", ["onnx", "torchscript"])
def test_bound_networks_answer_as_before(model, tmp_path, runtime):
    bound = neverreal.load(write_model(tmp_path / "model"), runtime, "cpu")
    assert list(bound.classify(JPEG).probabilities.values()) == chances(vars(model.classify(JPEG)))
    files = {name: bound.bundle.read(name) for name in bound.manifest.files}
    assert pack_model(bound.manifest, files)[0] == bound.manifest


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": ["banana", "apple", "orange"]}, "names or order"),
        ({"classes": ["apple", "banana", "lemon"]}, "names or order"),
        ({"classes": ["apple", "apple", "orange"]}, "repeats 'apple'"),
        ({"default_classifier": "best"}, "'best' is no classifier"),
        ({"generator": {"withheld": {"kiwi": ""}}}, "'kiwi', which is no class"),
        ({"levels": {"black": 9, "white": 9}}, "`levels`"),
    ],
)
def test_an_edited_manifest_is_refused(tmp_path, changes, message):
    file = write_model(tmp_path / "model") / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    with pytest.raises(NeverrealError, match=message):
        open_bundle(file.parent)


def test_each_classifier_takes_its_own_size(rich, model):
    for prediction in (rich.classify(JPEG), *rich.classify_many([JPEG] * 3)):
        assert prediction.classifier == "pretrained"
        assert slow_answer(decode(JPEG, SIDE)).tolist() == chances(vars(prediction))
    assert rich.classify(JPEG, "real") == model.classify(JPEG, "real")
    assert rich.is_slow("pretrained")


def test_levels_apply_to_files_images_and_arrays(rich):
    grey = rich.classify(np.full((40, 50), 128, np.uint8), "real")
    for deep in (DIM, Image.fromarray(DIM), saved(Image.fromarray(DIM), "PNG")):
        assert rich.classify(deep, "real") == grey


def test_withheld_classes_are_never_drawn(rich, model):
    assert rich.generated_classes == ("apple", "orange")
    assert np.array_equal(rich.generate("orange", 2, 5), model.generate("orange", 2, 5))
    for call in (lambda: rich.generate("Banana"), lambda: rich.draw([(1, 0, range(1))])):
        with pytest.raises(NeverrealError, match="withholds 'banana': its fakes replay"):
            call()


def test_fakes_leave_a_withheld_class_out_only_when_told(rich):
    from neverreal_training import Fakes

    with pytest.raises(NeverrealError, match=r"withholds 'banana'.*labels="):
        Fakes(rich, 2)
    fakes = Fakes(rich, 2, seed=4, transform=np.asarray, labels=rich.generated_classes)
    assert [fakes[i][1] for i in range(len(fakes))] == [0, 2, 0, 2]
    assert np.array_equal(fakes[3][0], rich.generate("orange", seed=4, start=1)[0])


@pytest.mark.parametrize(
    ("generator", "reason"),
    [
        (None, "no generator"),
        ({"withheld": dict.fromkeys(("apple", "banana", "orange"), "copies")}, "copies"),
    ],
)
def test_a_model_that_draws_nothing_still_classifies(run, tmp_path, generator, reason):
    folder = write_model(tmp_path / "model", generator=generator)
    assert not list(folder.glob("generator.*"))

    async def scenario(local):
        refusal = await local.call("/generate?label=apple")
        assert (refusal.status, reason.encode() in refusal.body) == (422, True)
        for parts in (("/readyz",), ("/openapi.json",), ("/classify", JPEG)):
            assert (await local.call(*parts)).status == 200

    Local(neverreal.load(folder, device="cpu")).run(scenario)
    result = run("generate", "--model", folder, "--out", tmp_path / "out")
    assert (result.exit_code, reason in result.stderr) == (1, True)
    assert not (tmp_path / "out").exists()
    result = run("export", folder, "--out", tmp_path / "store")
    assert (result.exit_code, reason in result.stderr) == (0, True)


def test_the_commands_follow_the_manifest(run, rich, tmp_path):
    options = ("--model", rich.bundle.folder)
    assert run("generate", "apple", "banana", *options, "--out", tmp_path).exit_code == 1
    assert not list(tmp_path.iterdir())
    result = run("generate", *options, "--out", tmp_path)
    assert (result.exit_code, "withholds 'banana'" in result.stderr) == (0, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["apple", "orange"]
    lines = run("classify", tmp_path, "--json", *options).stdout.splitlines()
    assert [json.loads(line)["classifier"] for line in lines] == ["pretrained"] * 2
    assert "pretrained" in run("serve", "--classifier", "best", *options).stderr


def test_quick_requests_pass_a_slow_network_however_many_wait_for_it(rich, monkeypatch):
    monkeypatch.setattr(limits, "SLOW_REQUESTS_IN_HAND", 3)

    async def scenario(local):
        slow = await local.in_hand(3, "/classify", JPEG)
        assert (await local.call("/classify", JPEG)).status == 503
        for parts in (
            ("/healthz",),
            ("/classify?classifier=real", JPEG),
            ("/generate?label=apple",),
        ):
            assert (await local.call(*parts)).status == 200
        assert not slow.done()
        local.networks.gate.set()
        assert [reply.status for reply in await slow] == [200] * 3

    Local(rich).run(scenario)


@pytest.mark.parametrize(("quick_caller", "taken"), [(False, 3), (True, 2)])
def test_a_slow_network_leaves_a_shared_worker_to_quick_callers(rich, quick_caller, taken):
    async def scenario(local):
        if quick_caller:
            await local.call("/classify?classifier=real", JPEG)
        slow = await local.in_hand(5, "/classify", JPEG)
        await until(lambda: len(local.networks.held) >= taken)
        await local.call("/classify?classifier=real", JPEG)
        assert len(local.networks.held) == taken
        local.networks.gate.set()
        await slow

    Local(rich, threads=3, inline=False).run(scenario)


@pytest.mark.parametrize("backend", ["embedded", "torchserve"])
def test_both_back_ends_serve_it(rich, monkeypatch, backend):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6")
    options = ("--model", rich.bundle.folder, "--backend", backend, "--workers", 1)
    with serving(*options, "--classifier", "real") as server:
        deep = saved(Image.fromarray(DIM), "PNG")
        large = saved(picture().resize((1200, 900)), "PNG")
        for query, image, name in [
            ("", deep, "real"),
            ("?classifier=pretrained", JPEG, "pretrained"),
            ("?classifier=pretrained", large, "pretrained"),
        ]:
            answer = json.loads(server.request(f"/classify{query}", image)[1])
            assert answer["classifier"] == name
            assert list(rich.classify(image, name).probabilities.values()) == chances(answer)
        card = json.loads(server.request("/model")[1])
        assert card["default_classifier"] == "real"
        status, refusal = server.request("/generate?label=banana")
        assert (status, [json.loads(refusal)["detail"]]) == (422, card["not_generated"])
