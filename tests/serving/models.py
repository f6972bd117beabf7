"""Model folders of format 2: the shipped networks, and a slow classifier of its own input size."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from neverreal.bundle import Bundle, open_bundle, pack_model
from neverreal.manifest import Manifest

SIDE = 96
SLOW_CARD = {
    "learned_from": "photographs, and pretrained features",
    "photographs": 30,
    "fakes": 0,
    "composed_scenes": False,
    "image_size": SIDE,
    "backbones": [{"name": "stand_in", "licence": "Apache-2.0"}],
    "accuracies": {
        "test": {
            **{"accuracy": 0.9, "low": 0.8, "high": 0.95, "images": 60, "majority": 0.5},
            **{"balanced_accuracy": 0.85, "balanced_low": 0.7, "balanced_high": 0.9},
        }
    },
}
WITHHELD = {"banana": "its fakes replay <b>photographs</b>"}


def slow_answer(pixels):
    """What the slow classifier says: the softmax of the mean colour."""
    weights = np.exp(pixels.mean((0, 1)) / 64)
    return weights / weights.sum()


def slow_network():
    """It also does about 3 GFLOP of products that come to nothing."""
    node, products = helper.make_node, 12
    nodes = [
        node("Cast", ["image"], ["pixels"], to=TensorProto.FLOAT),
        node("ReduceMean", ["pixels"], ["colour"], axes=[1, 2], keepdims=0),
        node("ReduceMean", ["colour"], ["grey"]),
        node("Mul", ["grey", "zeros"], ["m0"]),
        *(node("MatMul", [f"m{i}", "m0"], [f"m{i + 1}"]) for i in range(products)),
        node("ReduceMax", [f"m{products}"], ["nothing"]),
        node("Div", ["colour", "scale"], ["scaled"]),
        node("Add", ["scaled", "nothing"], ["logits"]),
        node("Softmax", ["logits"], ["probabilities"]),
    ]
    constants = {"zeros": np.zeros((512, 512), np.float32), "scale": np.float32(64)}
    graph = helper.make_graph(
        nodes,
        "slow",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, ["N", SIDE, SIDE, 3])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", 3])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    return onnx.ModelProto(ir_version=8, graph=graph, opset_import=opsets).SerializeToString()


def write_model(folder, slow=False, **changes):
    shipped = open_bundle()
    fields = shipped.manifest.model_dump()
    files = {name: shipped.read(name) for name in shipped.manifest.files}
    if slow:
        fields["classifiers"]["pretrained"], fields["default_classifier"] = SLOW_CARD, "pretrained"
        files["classifier-pretrained.onnx"] = slow_network()
    manifest = Manifest.model_validate(fields | changes)
    wanted = Bundle(folder, manifest).network_names
    networks = {name: content for name, content in files.items() if name.split(".")[0] in wanted}
    folder.mkdir(parents=True)
    for name, content in pack_model(manifest, networks)[1].items():
        (folder / name).write_bytes(content)
    return folder
