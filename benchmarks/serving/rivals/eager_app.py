"""LitServe around a timm backbone in eager float32 PyTorch, a linear probe and our decoder.

Arguments: the probe's file, port, batch size, batch timeout in seconds, HTTP processes.
"""

import sys
from pathlib import Path
from typing import Annotated, Any

import litserve
import numpy as np
import torch
from fastapi import Body

from benchmarks.serving.rivals.litserve_app import run
from neverreal.images import Picture, decode
from neverreal_training.engine.backbones import TimmNetwork
from neverreal_training.engine.pixels import to_signed


def features(backbone: TimmNetwork, pixels: Picture) -> np.ndarray:
    with torch.inference_mode():
        return backbone(to_signed(torch.from_numpy(pixels))).numpy()


class Classifier(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.probe = dict(np.load(Path(sys.argv[1])))
        self.side = int(self.probe["side"])
        self.backbone = TimmNetwork(str(self.probe["backbone"]), True, 0, self.side).eval()

    def decode_request(self, request: Annotated[bytes, Body(media_type="image/jpeg")]) -> Picture:
        return decode(request, self.side)

    def batch(self, inputs: list[Picture]) -> Picture:
        return np.array(inputs)

    def predict(self, x: Picture) -> Any:
        pixels = np.array(x, ndmin=4)  # LitServe forms no batch of one
        logits = features(self.backbone, pixels) @ self.probe["weights"] + self.probe["bias"]
        rows = torch.from_numpy(logits).softmax(1).tolist()
        return rows if x.ndim == 4 else rows[0]

    def encode_response(self, output: list[float]) -> dict[str, Any]:
        chances = dict(zip(self.probe["classes"].tolist(), output, strict=True))
        return {"label": max(chances, key=chances.__getitem__), "probabilities": chances}


if __name__ == "__main__":
    run(Classifier)
