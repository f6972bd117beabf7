"""Adam, with orthogonalised updates (Muon) for the hidden layers.

torch's own Muon takes no convolution kernels and always computes in bf16, which most processors
only emulate. All state here is made up front as buffers, so that a step can be captured as a CUDA
graph and a checkpoint is one state dict.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from neverreal_training.engine.devices import uses_bf16

# An orthogonal update has unit singular values, so it needs a larger rate than Adam's.
ORTHOGONAL_GAIN = 10.0


def hidden_weights(*modules: nn.Module) -> list[Tensor]:
    kinds = (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)
    return [m.weight for module in modules for m in module.modules() if isinstance(m, kinds)]


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 with a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    if uses_bf16(matrix.device):
        matrix = matrix.bfloat16()
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def _rows(tensor: Tensor) -> Tensor:
    """A kernel as a matrix; with channels last this is a view."""
    return tensor.movedim(1, -1).flatten(1)


class Optimiser(nn.Module):
    lr: Tensor

    def __init__(
        self,
        parameters: Iterable[Tensor],
        hidden: Sequence[Tensor],
        lr: float,
        betas: tuple[float, float],
        weight_decay: float = 0.0,
        orthogonal: bool = True,
    ) -> None:
        """The `hidden` of `parameters` decay; if `orthogonal`, they take Muon's steps."""
        super().__init__()
        self.trained = [parameter for parameter in parameters if parameter.requires_grad]
        self.decayed = list(hidden) if weight_decay else []
        self.hidden = list(hidden) if orthogonal else []
        self.plain = [p for p in self.trained if not any(p is other for other in self.hidden)]
        self.peak_lr, self.betas, self.weight_decay = lr, betas, weight_decay
        self.register_buffer("lr", torch.zeros((), device=self.trained[0].device), persistent=False)
        self.momenta = self._zeros("momentum", self.hidden)
        self.means = self._zeros("mean", self.plain)
        self.squares = self._zeros("square", self.plain)
        self.counts = self._zeros("count", [self.lr] * len(self.plain))

    def _zeros(self, name: str, likes: list[Tensor]) -> list[Tensor]:
        buffers = [torch.zeros_like(like) for like in likes]
        for index, buffer in enumerate(buffers):
            self.register_buffer(f"{name}_{index}", buffer)
        return buffers

    def minimise(self, loss: Tensor, lr_scale: Tensor) -> None:
        """One step at `lr_scale` times the peak rate."""
        with torch.autocast(loss.device.type, enabled=False):
            for parameter in self.trained:
                parameter.grad = None
            loss.backward(inputs=self.trained)
            with torch.no_grad():
                torch.mul(lr_scale, self.peak_lr, out=self.lr)
                gain = ORTHOGONAL_GAIN if self.hidden else 1.0
                for parameter in self.decayed:
                    parameter.mul_(1 - self.lr * (gain * self.weight_decay))
                self._step_plain()
                self._step_hidden()

    def _step_plain(self) -> None:
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self.plain]
        adam(
            *(self.plain, gradients, self.means, self.squares, [], self.counts),
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.lr,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _step_hidden(self) -> None:
        for parameter, momentum in zip(self.hidden, self.momenta, strict=True):
            assert parameter.grad is not None
            momentum.lerp_(parameter.grad, 1 - self.betas[0])
            update = orthogonalise(_rows(parameter.grad.lerp(momentum, self.betas[0])))
            weights = parameter.movedim(1, -1)
            weights.addcmul_(update.reshape(weights.shape), self.lr, value=-ORTHOGONAL_GAIN)
