"""A whole network. The trainer needs only `loss`, `scores` and the weights."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from aspectkit.elmo._tensors import Weights
from aspectkit.pipeline._config import Config
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.nn._decoder import DecoderHead
from aspectkit.pipeline.nn._encoder import BiLstmEncoder
from aspectkit.pipeline.nn._losses import CrossEntropy, PrAucLoss
from aspectkit.pipeline.nn._pooling import AttentionHead
from aspectkit.pipeline.nn._transformer import layers_of, pool_windows


class Network(nn.Module):
    """`width` is that of the frozen vectors, and `transformer` the encoder to fine-tune, if any."""

    def __init__(self, config: Config, width: int, order: Sequence[int], classes: int, transformer: Any = None) -> None:
        super().__init__()
        self.config = config
        self.mean, self.scale = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.transformer = transformer and _tunable(transformer, config.bert.tune)
        self.encoder = BiLstmEncoder(width + (transformer.config.hidden_size if transformer else 0), config.network)
        self.head: nn.Module
        if config.network.head == "decoder":
            self.head = DecoderHead(self.encoder.width, order, classes, config.decoder, config.network.dropout)
        else:
            self.head = AttentionHead(self.encoder.width, len(order), classes)
        self.criterion = PrAucLoss(len(order), classes, config.loss) if config.loss.kind == "pr_auc" else CrossEntropy()

    def _vectors(self, batch: Batch) -> Tensor:
        vectors = torch.addcmul(-self.mean * self.scale, batch.vectors, self.scale)
        if not self.transformer:
            return vectors
        rows, steps, _ = vectors.shape
        tuned = pool_windows(self.transformer, batch.windows, rows * steps, vectors.device)
        return torch.cat([vectors, tuned.view(rows, steps, -1)], -1)

    def scores(self, batch: Batch) -> Tensor:
        """Log-probabilities [B, A, C]."""
        return self.head(self.encoder(self._vectors(batch), batch.lengths), None)

    def loss(self, batch: Batch) -> Tensor:
        scores = self.head(self.encoder(self._vectors(batch), batch.lengths), batch.targets)
        return self.criterion(scores, batch.targets)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser. `share` is a group's learning rate as a multiple of the schedule's."""
        config = self.config
        groups = [{"params": [*self.encoder.parameters(), *self.head.parameters()], "share": 1.0}]
        if self.transformer:
            tuned = [parameter for parameter in self.transformer.parameters() if parameter.requires_grad]
            groups.append({"params": tuned, "share": config.bert.rate / config.training.rate})
        if isinstance(self.criterion, PrAucLoss):
            share = config.loss.multiplier_rate / config.training.rate
            own = [self.criterion.biases, self.criterion.multipliers]
            groups.append({"params": own, "share": share, "weight_decay": 0.0})
        return groups

    def set_priors(self, priors: Tensor) -> None:
        if isinstance(self.criterion, PrAucLoss):
            self.criterion.priors.copy_(priors)

    def after_step(self) -> None:
        if isinstance(self.criterion, PrAucLoss):
            self.criterion.project()

    def weights(self) -> Weights:
        """All but the frozen layers of the transformer, which a saved model holds once for all its folds."""
        frozen = {name for name, parameter in self.named_parameters() if not parameter.requires_grad}
        return {name: tensor for name, tensor in self.state_dict().items() if name not in frozen}

    def load_weights(self, weights: Weights) -> None:
        if missing := self.weights().keys() - weights.keys():
            raise KeyError(min(missing))
        self.load_state_dict(weights, strict=False)


def _tunable(transformer: Any, tune: int | str | None) -> Any:
    transformer = copy.deepcopy(transformer).requires_grad_(tune == "all")
    if isinstance(tune, int):
        layers_of(transformer)[-tune:].requires_grad_(True)
    return transformer
