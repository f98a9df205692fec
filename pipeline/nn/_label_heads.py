"""Heads that score any chosen labels: AttentionXML, R-BAGC, LSAN, MAGNET and plain pooling.

`labels` is [K] for a whole batch or [B, K] for each row. A head gives logits [B, K, outputs]: one output for a label,
or one for each class of an aspect.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.errors import InputError
from aspectkit.features.labels._tree import label_graph
from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.nn._label_vectors import LabelVectors
from aspectkit.pipeline.nn._pooling import MASKED, mention_and_polarity
from aspectkit.pipeline.settings._config import Config

_CLUES = 4  # features beside the pooled states: one of the attention, and three of the name's matches


class LabelHead(nn.Module):
    """Parameters named `each*` have a row for each label. The rest fit any labels."""

    def __init__(self, config: Config, width: int, count: int, outputs: int, named: int, graph: bool) -> None:
        super().__init__()
        if graph and width % config.graph.heads:
            raise InputError(f"graph.heads = {config.graph.heads} must divide the states' size, {width}.")
        self.config, self.width, self.count = config, width, count
        self.vectors = LabelVectors(count, width, named, config.graph if graph else None)
        self.each_bias = nn.Parameter(torch.zeros(count if config.labels.own_outputs else 1, outputs))

    @torch.no_grad()
    def prepare(self, labels: Any, names: Tensor | None = None) -> None:
        """Before training, from its rows' sparse `labels` [N, L] and the unit vectors of the labels' `names`."""
        shares = (np.asarray(labels.sum(0)).ravel() + 0.5) / (labels.shape[0] + 1)
        shares = shares if len(self.each_bias) > 1 else shares.mean(keepdims=True)
        self.each_bias[:, 0] = torch.from_numpy(shares).logit()
        if names is not None:
            self.vectors.names.copy_(names)
        if graph := self.vectors.graph:
            neighbours, strengths = label_graph(labels, graph.neighbours.shape[1], graph.settings.directed)
            graph.neighbours.copy_(torch.from_numpy(np.where(neighbours < 0, neighbours[:, :1], neighbours)))
            graph.strengths.copy_(torch.from_numpy(strengths))

    def bias(self, labels: Tensor) -> Tensor:
        return self.each_bias[labels] if len(self.each_bias) > 1 else self.each_bias


class PooledHead(LabelHead):
    """The text's maximum over its words, dotted with each label's vector. With the graph, this is MAGNET."""

    def __init__(self, config: Config, width: int, count: int, outputs: int, named: int) -> None:
        super().__init__(config, width, count, outputs, named, graph=config.network.head == "magnet")
        self.views = nn.Linear(width, outputs * width)

    def forward(self, encoded: Encoded, labels: Tensor) -> Tensor:
        views = self.views(encoded.peak).unflatten(-1, (self.width, -1))  # [B, D, outputs]
        return (self.vectors(labels) @ views).float() + self.bias(labels)


class AttentionXmlHead(LabelHead):
    """Each label pools the words with its own attention, and layers that all labels share read the result."""

    def __init__(self, config: Config, width: int, count: int, outputs: int, named: int, graph: bool = False) -> None:
        super().__init__(config, width, count, outputs, named, graph)
        self.shared = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs))
        self.each_output = (
            nn.Parameter(torch.zeros(count, outputs * (width + _CLUES))) if config.labels.own_outputs else None
        )
        self.name_weight = nn.Parameter(torch.ones(()))
        self.clues = nn.Parameter(torch.zeros(_CLUES, outputs))
        with torch.no_grad():
            self.clues[:, 0] = 1

    def _matches(self, encoded: Encoded, labels: Tensor) -> Tensor | None:
        """How like each word is to each label's name, from 0 to 1: [B, K, T]."""
        return None if encoded.words is None else (self.vectors.names[labels] @ encoded.words.mT).relu_().square_()

    def _pool(self, encoded: Encoded, queries: Tensor, matches: Tensor | None) -> tuple[Tensor, Tensor]:
        """The pooled states [B, K, D], and the log-sum-exp of the attention scores [B, K]."""
        return self._attend(queries @ encoded.states.mT, encoded.states, encoded.mask[:, None], matches)

    def _attend(self, energies: Tensor, values: Tensor, mask: Tensor, matches: Tensor | None) -> tuple[Tensor, Tensor]:
        energies = energies.float() + MASKED * ~mask
        if matches is not None:
            energies = torch.addcmul(energies, matches, 5 * self.name_weight)
        # The softmax and the log-sum-exp from one pass of exp, normalised after pooling, where there is less of it.
        peak = energies.detach().amax(-1, keepdim=True)
        weights = (energies - peak).exp()
        total = weights.sum(-1, keepdim=True)
        return weights @ values / total, (total.log() + peak)[..., 0]

    def forward(self, encoded: Encoded, labels: Tensor) -> Tensor:
        matches = self._matches(encoded, labels)
        pooled, total = self._pool(encoded, self.vectors(labels), matches)
        logits = self.shared(pooled).float() + self.bias(labels)
        # The softmax hides whether any word scored high; the log-sum-exp of the scores says so.
        clues = [total - 5]
        if matches is not None:  # a text's first words are often its title
            clues += [2 * matches.amax(-1), 2 * matches[..., :16].amax(-1), matches.square().sum(-1).log1p()]
        weights = self.clues[: len(clues)]  # [clues, outputs]
        if self.each_output is not None:
            own = functional.embedding(labels, self.each_output).unflatten(-1, (-1, self.width + _CLUES))
            logits = logits + (pooled[:, :, None] * own[..., : self.width]).sum(-1)
            weights = weights + own[..., self.width : self.width + len(clues)].mT
        else:
            clues[0] = torch.zeros_like(total)
        return logits + (torch.stack(clues, -1)[..., None] * weights).sum(-2)


class LsanHead(AttentionXmlHead):
    """Xiao et al. (2019): attention by label embedding and by self-attention, fused by a learnt gate."""

    def __init__(self, config: Config, width: int, count: int, outputs: int, named: int) -> None:
        super().__init__(config, width, count, outputs, named)
        self.keys, self.gates = nn.Linear(width, width), nn.Linear(width, 2)

    def _pool(self, encoded: Encoded, queries: Tensor, matches: Tensor | None) -> tuple[Tensor, Tensor]:
        by_label, total = super()._pool(encoded, queries, matches)
        energies = queries @ self.keys(encoded.states).tanh().mT
        by_text, _ = self._attend(energies, encoded.states, encoded.mask[:, None], None)
        first, second = self.gates(by_text)[..., :1].sigmoid(), self.gates(by_label)[..., 1:].sigmoid()
        return (first * by_text + second * by_label) / (first + second + 1e-6), total


class RbagcHead(AttentionXmlHead):
    """Label vectors pass through graph attention, and then query the words with several heads."""

    def __init__(self, config: Config, width: int, count: int, outputs: int, named: int) -> None:
        super().__init__(config, width, count, outputs, named, graph=True)
        if config.graph.attention:
            self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        else:
            self.joint = nn.Linear(2 * width, width)

    def _matches(self, encoded: Encoded, labels: Tensor) -> Tensor | None:
        return super()._matches(encoded, labels) if self.config.graph.attention else None

    def _pool(self, encoded: Encoded, queries: Tensor, matches: Tensor | None) -> tuple[Tensor, Tensor]:
        if not self.config.graph.attention:
            pooled = self.joint(torch.cat(torch.broadcast_tensors(encoded.summary[:, None], queries), -1))
            return pooled, torch.full_like(pooled[..., 0], 5)

        def by_head(vectors: Tensor) -> Tensor:  # [..., n, D] to [..., heads, n, D / heads]
            return vectors.unflatten(-1, (self.config.graph.heads, -1)).transpose(-2, -3)

        energies = by_head(queries + self.query(queries)) @ by_head(self.key(encoded.states)).mT  # [B, heads, K, T]
        values, matches = by_head(self.value(encoded.states)), None if matches is None else matches[:, None]
        pooled, totals = self._attend(energies, values, encoded.mask[:, None, None], matches)
        return pooled.transpose(1, 2).flatten(2), totals.mean(1)


class PerAspect(nn.Module):
    """A label head on aspects: its first output says whether one is mentioned, and the others which class it has."""

    def __init__(self, head: LabelHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, encoded: Encoded, targets: Tensor | None) -> Tensor:
        logits = self.head(encoded, torch.arange(self.head.count, device=encoded.mask.device))
        return mention_and_polarity(logits[..., 0], logits[..., 1:])


def make_label_head(config: Config, width: int, count: int, outputs: int, named: int) -> LabelHead:
    kinds = {"rbagc": RbagcHead, "lsan": LsanHead, "magnet": PooledHead, "pooled": PooledHead}
    return kinds.get(config.network.head, AttentionXmlHead)(config, width, count, outputs, named)
