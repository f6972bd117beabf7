"""A backbone's linear layers in 8-bit integers, for ONNX, if that costs no accuracy to speak of.

The ranges are fixed here. ONNX Runtime's dynamic quantisation is no quicker, takes its ranges from
the whole batch, so that an answer would depend on its neighbours, and does not run on a GPU.
"""

import copy
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from neverreal_training.classifiers.calibration import Values
from neverreal_training.classifiers.pretrained.ensemble import Ensemble, Pretrained
from neverreal_training.data.dataset import Pixels
from neverreal_training.engine.inference import in_batches

# Seven bits: without VNNI, x86 adds pairs of products in 16 bits, which eight would overflow.
_LARGEST_WEIGHT = 63
_CPU = torch.device("cpu")


class _Product(torch.autograd.Function):
    """Exported as quantise and dequantise nodes, which ONNX Runtime fuses into an integer one."""

    @staticmethod
    def forward(_: Any, values: Tensor, zero: Tensor, weights: Tensor, scales: Tensor) -> Tensor:
        return ((values.round() + zero).clamp(0, 255) - zero) @ (weights * scales)

    @staticmethod
    def symbolic(graph: Any, values: Any, zero: Any, weights: Any, scales: Any) -> Any:
        one = graph.op("Constant", value_t=torch.tensor(1.0))
        levels = graph.op("QuantizeLinear", values, one, zero)
        return graph.op(
            "MatMul",
            graph.op("DequantizeLinear", levels, one, zero),
            graph.op("DequantizeLinear", weights, scales, axis_i=1),
        )


class _Linear(nn.Module):
    """SmoothQuant: an input channel with a wide range hands half of it over to the weights."""

    def __init__(self, layer: nn.Linear, low: Tensor, high: Tensor) -> None:
        super().__init__()
        weights = layer.weight.T
        reach = torch.maximum(-low, high)
        reach = reach.clamp(min=0.05 * reach.median() + 1e-6)
        steps = (reach / weights.abs().amax(1).clamp(min=1e-5)).sqrt()
        lowest, highest = (low / steps).min().clamp(max=0), (high / steps).max().clamp(min=1e-6)
        steps = steps * (highest - lowest) / 255
        weights = weights * steps[:, None]
        self.scales = weights.abs().amax(0).clamp(min=1e-12) / _LARGEST_WEIGHT
        self.levels = (weights / self.scales).round().to(torch.int8).contiguous()
        self.zero = (-255 * lowest / (highest - lowest)).round().to(torch.uint8)
        self.per_step, self.weight, self.bias = 1 / steps, layer.weight, layer.bias

    def forward(self, values: Tensor) -> Tensor:
        product = _Product.apply(values * self.per_step, self.zero, self.levels, self.scales)
        return product if self.bias is None else product + self.bias


@torch.no_grad()
def quantised(pretrained: Pretrained, sample: Pixels, most_loss: float) -> Ensemble | None:
    """Half of the `sample` of training photographs sets the ranges; half measures the error."""
    shared = {id(weights): weights for weights in pretrained.module.parameters()}
    module = copy.deepcopy(pretrained.module, shared)
    ranges = _ranges(module.backbone, sample[::2])
    if sum(layer.weight.numel() for layer in ranges) < 0.5 * sum(
        weights.numel() for weights in module.backbone.parameters()
    ):
        return None  # a convolutional network, which would gain nothing
    exact = in_batches(module.backbone, sample[1::2], _CPU, 4)
    for name, layer in list(module.backbone.named_modules()):
        if layer in ranges:
            module.backbone.set_submodule(name, _Linear(layer, *ranges[layer]))
    rounded = in_batches(module.backbone, sample[1::2], _CPU, 4)

    familiarity, errors = module.familiarity, rounded - exact
    before = familiarity.distance(module.summary(exact))
    module.centre += errors.mean(0)
    familiarity.threshold += (familiarity.distance(module.summary(rounded)) - before).mean().relu()
    noise = ((errors - errors.mean(0)) @ module.weights).numpy()
    return module if expected_loss(pretrained.held_out, noise) <= most_loss else None


def expected_loss(held_out: Values, noise: Values) -> float:
    """The accuracy that adding such noise to calibrated logits gives up, on average.

    Counting changed answers on a few images could not see a quarter of a point.
    """
    probabilities = softmax(held_out, 1)
    rows = np.arange(len(held_out))
    kept = [probabilities[rows, (held_out + each).argmax(1)].mean() for each in noise]
    return float(probabilities.max(1).mean() - np.mean(kept))


def _ranges(backbone: nn.Module, sample: Pixels) -> dict[Any, tuple[Tensor, Tensor]]:
    """The least and the most in each input channel, of each linear layer that is called."""
    ranges: dict[Any, tuple[Tensor, Tensor]] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        low, high = inputs[0].flatten(0, -2).aminmax(dim=0)
        least, most = ranges.get(layer, (low, high))
        ranges[layer] = torch.minimum(low, least), torch.maximum(high, most)

    layers = [layer for layer in backbone.modules() if type(layer) is nn.Linear]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    in_batches(backbone, sample, _CPU, 4)
    for hook in hooks:
        hook.remove()
    return ranges
