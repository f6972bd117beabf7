"""The gradient penalty, and a fast path without the passes that autograd wastes on it.

A critic of convolutions and leaky ReLUs is piecewise linear, so its gradient at an image is a
chain of transposed convolutions with fixed slopes between them. Differentiating that chain takes
two ordinary passes. Autograd's general second derivative gives the same numbers, but also sends
zeros back through the whole forward pass and uses a slow form of the weight gradient.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, kernel: Tensor, bias: Tensor, *layout: Any) -> Tensor:
        ctx.save_for_backward(kernel)
        ctx.layout = layout
        return F.conv2d(features, kernel, bias, *layout)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        kernel = ctx.saved_tensors[0].to(gradient.dtype)
        stride, padding = ctx.layout[:2]
        pulled = F.conv_transpose2d(gradient, kernel, None, stride, padding)
        return pulled, None, None, *(None for _ in ctx.layout)


class _LeakyRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, slope: float) -> Tensor:
        result = F.leaky_relu(features, slope)
        ctx.signs, ctx.slope = result.detach(), slope
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.leaky_relu_backward(gradient, ctx.signs, ctx.slope, True), None


class _PiecewiseLinear(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is F.conv2d:
            return _Convolution.apply(*args)
        if func is F.leaky_relu:
            return _LeakyRelu.apply(args[0], kwargs["negative_slope"])
        return func(*args, **(kwargs or {}))


def gradient_penalty(
    critic: Callable[[Tensor, Tensor], Tensor],
    images: Tensor,
    classes: Tensor,
    one_sided: bool,
    piecewise_linear: bool = False,
) -> Tensor:
    """`piecewise_linear` takes the fast path, only for a critic that a test holds to autograd.

    It gives wrong gradients behind a curved activation, and knows only ungrouped convolutions
    whose strides leave no row over.
    """
    images = images.detach().requires_grad_()
    with _PiecewiseLinear() if piecewise_linear else nullcontext():
        scores = critic(images, classes)
    with torch.autocast(images.device.type, enabled=False):
        (gradient,) = torch.autograd.grad(scores.sum(), images, create_graph=True)
    excess = (gradient.square().sum((1, 2, 3)) + 1e-12).sqrt() - 1
    return (excess.relu() if one_sided else excess).square().mean()
