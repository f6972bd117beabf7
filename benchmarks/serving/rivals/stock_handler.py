"""Handlers in the manner of TorchServe's image classifier and DCGAN examples.

They extend BaseHandler because its VisionHandler also needs captum; `preprocess` does its work.
"""

import io
import json
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torchvision import transforms
from ts.torch_handler.base_handler import BaseHandler


class Stock(BaseHandler):
    def initialize(self, context: Any) -> None:
        folder = Path(context.system_properties["model_dir"])
        context.manifest["model"]["serializedFile"] = "model.pt"
        super().initialize(context)
        self.card = json.loads((folder / "card.json").read_bytes())
        self.resize = transforms.Compose(
            [transforms.Resize([self.card["image_size"]] * 2), transforms.PILToTensor()]
        )


class Classifier(Stock):
    def preprocess(self, data: list[dict[str, Any]]) -> torch.Tensor:
        images = [Image.open(io.BytesIO(row.get("data") or row["body"])) for row in data]
        return torch.stack([self.resize(image) for image in images]).permute(0, 2, 3, 1)

    def postprocess(self, data: torch.Tensor) -> list[dict[str, Any]]:
        rows = [dict(zip(self.card["classes"], row, strict=False)) for row in data.tolist()]
        return [{"label": max(row, key=row.__getitem__), "probabilities": row} for row in rows]


class Generator(Stock):
    def preprocess(self, data: list[dict[str, Any]]) -> tuple[torch.Tensor, torch.Tensor]:
        asked = data[0]["body"]
        random = torch.Generator().manual_seed(asked["seed"])
        noise = torch.randn(1, self.card["noise_size"], generator=random)
        return noise, torch.tensor([self.card["classes"].index(asked["label"])])

    def inference(self, data: tuple[torch.Tensor, torch.Tensor]) -> torch.Tensor:
        with torch.inference_mode():
            return self.model(*data)

    def postprocess(self, data: torch.Tensor) -> list[bytes]:
        content = io.BytesIO()
        Image.fromarray(data[0].numpy()).save(content, "PNG")
        return [content.getvalue()]


def _entry_point(handler: Stock) -> Any:
    return lambda data, context: (
        handler.handle(data, context) if data else handler.initialize(context)
    )


classify, generate = _entry_point(Classifier()), _entry_point(Generator())
