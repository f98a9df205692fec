"""Whole networks that read word vectors: one for aspects, and one for label sets."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.encoders._halves import layers_of
from aspectkit.pipeline.nn._batch import Batch, Encoded
from aspectkit.pipeline.nn._decoder import DecoderHead
from aspectkit.pipeline.nn._encoder import make_encoder
from aspectkit.pipeline.nn._label_heads import LabelHead, PerAspect, make_label_head
from aspectkit.pipeline.nn._losses import CrossEntropy, PrAucLoss, symmetric_kl
from aspectkit.pipeline.nn._pooling import AttentionHead
from aspectkit.pipeline.nn._sgm import SgmHead
from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.nn._transformer import pool_windows
from aspectkit.pipeline.settings._config import Config


class TextNetwork(Trainable):
    """`width` is that of the frozen vectors, and `transformer` the encoder to fine-tune, if any."""

    head: nn.Module

    def __init__(self, config: Config, width: int, transformer: Any) -> None:
        super().__init__(config)
        self.mean, self.scale = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.transformer = transformer and _tunable(transformer, config.bert.tune)
        self.encoder = make_encoder(width + (transformer.config.hidden_size if transformer else 0), config.network)

    def standardise(self, mean: Tensor, scale: Tensor) -> None:
        self.mean.copy_(mean)
        self.scale.copy_(scale)

    def standardised(self, vectors: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.scale, vectors, self.scale)

    def _vectors(self, batch: Batch) -> Tensor:
        return self.standardised(batch.vectors)

    def encode(self, batch: Batch) -> Encoded:
        vectors = self._vectors(batch)
        if self.transformer:
            rows, steps, _ = vectors.shape
            tuned = pool_windows(self.transformer, batch.windows, rows * steps)
            vectors = torch.cat([vectors, tuned.view(rows, steps, -1)], -1)
        return self.encoder(vectors, batch.lengths)

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups = [{"params": [*self.encoder.parameters(), *self.head.parameters()], "lr_scale": 1.0}]
        if self.transformer:
            tuned = [parameter for parameter in self.transformer.parameters() if parameter.requires_grad]
            groups.append({"params": tuned, "lr_scale": self.config.bert.rate / self.config.training.rate})
        return groups


class Network(TextNetwork):
    """For aspects, which a decoder takes in this `order`."""

    bf16_on_cpu = True

    def __init__(self, config: Config, width: int, order: Sequence[int], classes: int, transformer: Any = None) -> None:
        super().__init__(config, width, transformer)
        if config.network.head == "decoder":
            self.head = DecoderHead(self.encoder.width, order, classes, config.decoder, config.network.dropout)
        elif config.network.head == "attention":
            self.head = AttentionHead(self.encoder.width, len(order), classes)
        else:
            self.head = PerAspect(make_label_head(config, self.encoder.width, len(order), classes, 0))
        self.criterion = PrAucLoss(len(order), classes, config.loss) if config.loss.kind == "pr_auc" else CrossEntropy()

    def scores(self, batch: Batch) -> Tensor:
        """Log-probabilities [B, A, C]."""
        return self.head(self.encode(batch), None)

    def loss(self, batch: Batch) -> Tensor:
        weight = self.config.loss.r_drop
        readings = [self.head(self.encode(batch), batch.targets) for _ in range(2 if weight else 1)]
        loss = torch.stack([self.criterion(scores, batch.targets) for scores in readings]).mean()
        return loss + weight * symmetric_kl(*readings).mean() if weight else loss

    def parameter_groups(self) -> list[dict[str, Any]]:
        groups = super().parameter_groups()
        if isinstance(self.criterion, PrAucLoss):
            share = self.config.loss.multiplier_rate / self.config.training.rate
            own = [self.criterion.biases, self.criterion.multipliers]
            groups.append({"params": own, "lr_scale": share, "weight_decay": 0.0})
        return groups

    def set_priors(self, priors: Tensor) -> None:
        if isinstance(self.criterion, PrAucLoss):
            self.criterion.priors.copy_(priors)

    def after_step(self) -> None:
        if isinstance(self.criterion, PrAucLoss):
            self.criterion.project()


class LabelNetwork(TextNetwork):
    """For `count` labels, or the nodes of one level of a tree.

    Labels' names are matched in the first `named` channels of the word vectors. The skip-gram vectors of the
    first `words` words of the vocabulary are tuned.
    """

    head: LabelHead | SgmHead

    def __init__(
        self, config: Config, width: int, count: int, named: int, transformer: Any = None, words: int = 0
    ) -> None:
        super().__init__(config, width, transformer)
        self.count, self.named = count, named
        self.shifts = nn.Parameter(torch.zeros(words, config.vectors.width)) if words else None
        if decodes(config):
            self.head = SgmHead(self.encoder.width, count, config)
        else:
            self.head = make_label_head(config, self.encoder.width, count, 1, named)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return super().parameter_groups() + (
            [] if self.shifts is None else [{"params": [self.shifts], "lr_scale": 1.0}]
        )

    def _vectors(self, batch: Batch) -> Tensor:
        vectors = super()._vectors(batch)
        if self.shifts is None or batch.words is None:
            return vectors
        shifts = functional.embedding(batch.words * (batch.words < len(self.shifts)), self.shifts, padding_idx=0)
        return vectors + functional.pad(shifts, (0, vectors.shape[-1] - shifts.shape[-1]))

    def directions(self, vectors: Tensor) -> Tensor:
        """Word vectors [..., width] as unit vectors [..., named]."""
        return functional.normalize(self.standardised(vectors)[..., : self.named], dim=-1)

    def encode(self, batch: Batch) -> Encoded:
        encoded = super().encode(batch)
        return (
            replace(encoded, words=self.directions(batch.vectors) * encoded.mask[..., None]) if self.named else encoded
        )

    def loss(self, batch: Batch) -> Tensor:
        """`batch.targets` is a set array. For `sgm` it is in the order to be learnt."""
        assert batch.targets is not None
        weight, targets = self.config.loss.r_drop, batch.targets.long()
        if isinstance(self.head, SgmHead):
            steps = [self.head(self.encode(batch), targets) for _ in range(2 if weight else 1)]
            gold = self.head.sequences(targets)
            losses = torch.stack([functional.nll_loss(s.mT, gold, ignore_index=-1, reduction="none") for s in steps])
            drift = symmetric_kl(*steps) * (gold >= 0) if weight else 0
            return (losses.mean(0) + weight * drift).sum(1).mean()
        assert batch.labels is not None and batch.weights is not None
        logits = torch.stack([self.head(self.encode(batch), batch.labels)[..., 0] for _ in range(2 if weight else 1)])
        gold = (batch.labels[..., None] == targets[:, None]).any(-1)  # [B, K]
        losses = (functional.softplus(logits) - gold * logits).mean(0)
        if weight:
            losses = losses + weight * symmetric_kl(*functional.logsigmoid(torch.stack([logits, -logits], -1)))
        return (losses * batch.weights).sum(1).mean()


def decodes(config: Config) -> bool:
    return config.network.head in ("sgm", "decoder")


def _tunable(transformer: Any, tune: int | str | None) -> Any:
    transformer = copy.deepcopy(transformer).requires_grad_(tune == "all")
    if isinstance(tune, int):
        layers_of(transformer)[-tune:].requires_grad_(True)
    return transformer
