"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients.

On small networks it reaches Adam's loss in a fraction of the steps, and needs only float32.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

WIDEST_ROTATION = 400  # an eigendecomposition of a longer side costs more than the steps it saves
MOMENTUM, SCALE_MEMORY = 0.9, 0.98


class Soap:
    """Matrices decay towards zero. Vectors, and all without `rotate`, get Adam."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float = 0.0, rotate: bool = True) -> None:
        self.states = [_State(parameter, rotate) for parameter in parameters]
        self.weight_decay = weight_decay
        self.steps = 0

    def step(self, loss: Tensor, learning_rate: float) -> None:
        for state in self.states:
            state.parameter.grad = None
        loss.backward(inputs=[state.parameter for state in self.states])
        self.apply(learning_rate)

    @torch.no_grad()
    def apply(self, learning_rate: float) -> None:
        """Take a step along the gradients that the parameters hold, and clear them."""
        self.steps += 1
        for state in self.states:
            gradient, state.parameter.grad = state.parameter.grad, None
            if gradient is None:
                continue
            if self.steps <= 32 or self.steps % 4 == 0:
                state.observe(gradient)
            if self.steps in (1, 4, 16, 32) or self.steps % 64 == 0:
                state.refresh_bases()
            if gradient.ndim == 2 and self.weight_decay:
                state.parameter.mul_(1 - learning_rate * self.weight_decay)
            state.parameter.sub_(state.direction(gradient, self.steps), alpha=learning_rate)


def one_cycle(progress: float) -> float:
    """The share of the peak rate to use at `progress` in (0, 1]: a short climb, then a straight descent."""
    return min(progress / 0.05, (1.02 - progress) / 0.97)


class _State:
    def __init__(self, parameter: Tensor, rotate: bool) -> None:
        self.parameter = parameter
        self.mean, self.scale = torch.zeros_like(parameter), torch.zeros_like(parameter)
        sides = enumerate(parameter.shape if rotate and parameter.ndim == 2 else ())
        self.covariances = {axis: parameter.new_zeros(n, n) for axis, n in sides if 1 < n <= WIDEST_ROTATION}
        self.bases: dict[int, Tensor] = {}

    def observe(self, gradient: Tensor) -> None:
        for axis, covariance in self.covariances.items():
            side = gradient.T if axis else gradient
            covariance.addmm_(side, side.T, beta=0.95)

    def refresh_bases(self) -> None:
        mean = self._rotate(self.mean, back=True)
        for axis, covariance in self.covariances.items():
            # Dead inputs leave zero rows, on which the solver may fail; distinct small values keep it steady.
            jitter = torch.linspace(1e-6, 2e-6, len(covariance), device=covariance.device).diag()
            self.bases[axis] = torch.linalg.eigh(covariance / (covariance.trace() + 1e-30) + jitter)[1].contiguous()
        self.mean = self._rotate(mean)

    def direction(self, gradient: Tensor, steps: int) -> Tensor:
        gradient = self._rotate(gradient)
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.scale.mul_(SCALE_MEMORY).addcmul_(gradient, gradient, value=1 - SCALE_MEMORY)
        correction = (1 - SCALE_MEMORY**steps) ** 0.5 / (1 - MOMENTUM**steps)
        return self._rotate((self.scale + 1e-16).rsqrt_().mul_(self.mean).mul_(correction), back=True)

    def _rotate(self, matrix: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            matrix = matrix @ (basis.T if back else basis) if axis else (basis if back else basis.T) @ matrix
        return matrix
