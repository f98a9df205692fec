"""The base class of the networks that the trainer fits."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from aspectkit.errors import InputError
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._tensors import Weights


class Trainable(nn.Module):
    bf16_on_cpu = False  # whether it learns as well, and more quickly, in mixed precision on a CPU

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser. `lr_scale` is a group's learning rate as a multiple of the schedule's."""
        return [{"params": list(self.parameters()), "lr_scale": 1.0}]

    def after_step(self) -> None:
        """For weights that must stay within bounds."""

    def weights(self) -> Weights:
        """All but the frozen layers of a transformer, which a saved model holds once for all its folds."""
        frozen = {name for name, parameter in self.named_parameters() if not parameter.requires_grad}
        return {name: tensor for name, tensor in self.state_dict().items() if name not in frozen}

    def load_weights(self, weights: Weights) -> None:
        if missing := self.weights().keys() - weights.keys():
            raise KeyError(min(missing))
        self.load_state_dict(weights, strict=False)

    def restored(self, weights: Weights, file: object) -> Self:
        """Ready to predict with the weights of a saved `file`."""
        try:
            self.load_weights(weights)
        except (KeyError, RuntimeError):
            raise InputError(f"{file}: these weights do not fit the model's settings.") from None
        return self.eval()
