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
from neverreal.images import Picture, decode


class Classifier(litserve.LitAPI):
    def setup(self, device: str) -> None:
        self.model = neverreal.load(sys.argv[1], device="cpu")

    # A raw body spares it the parsing of a form.
    def decode_request(self, request: Annotated[bytes, Body(media_type="image/jpeg")]) -> Picture:
        return decode(request, self.model.image_size)

    def batch(self, inputs: list[Picture]) -> Picture:
        return np.array(inputs)

    def predict(self, x: Picture) -> list[neverreal.Prediction]:
        return self.model.predict(x, "synthetic")

    def encode_response(self, output: neverreal.Prediction) -> dict[str, Any]:
        return vars(output)


if __name__ == "__main__":
    port, batch, timeout, fronts = sys.argv[2:]
    api = Classifier(max_batch_size=int(batch), batch_timeout=float(timeout), api_path="/classify")
    server = litserve.LitServer(
        api, accelerator="cpu", workers_per_device=available_cores(), fast_queue=True
    )
    server.run("127.0.0.1", port, int(fronts), log_level="warning", generate_client_file=False)
