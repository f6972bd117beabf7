"""LitServe with batches, ONNX Runtime and our decoder.

Arguments: model folder, port, batch size, batch timeout in seconds, HTTP processes.
"""

import sys
from typing import Annotated, Any

import litserve
import numpy as np
from fastapi import Body

import neverreal
from neverreal.cores import available_cores
from neverreal.images import Picture


class Classifier(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.model = neverreal.load(sys.argv[1], device="cpu")

    # A raw body spares it the parsing of a form.
    def decode_request(self, request: Annotated[bytes, Body(media_type="image/jpeg")]) -> Picture:
        return self.model.prepare(request, self.model.default_classifier)

    def batch(self, inputs: list[Picture]) -> Picture:
        return np.array(inputs)

    def predict(self, x: Picture) -> list[neverreal.Prediction]:
        return self.model.predict(x, self.model.default_classifier)

    def encode_response(self, output: neverreal.Prediction) -> dict[str, Any]:
        return vars(output)


def run(kind: type[litserve.LitAPI]) -> None:
    port, batch, timeout, fronts = sys.argv[2:]
    api = kind(max_batch_size=int(batch), batch_timeout=float(timeout), api_path="/classify")
    server = litserve.LitServer(
        api, accelerator="cpu", workers_per_device=available_cores(), fast_queue=True
    )
    server.run("127.0.0.1", port, int(fronts), log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    run(Classifier)
