"""WSABIE and K-WSABIE (Yogatama et al. 2015): sparse features and labels in one space, ranked by the WARP loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.settings._config import Config

_LABELS_AT_ONCE = 256


@dataclass(frozen=True)
class SparseBatch:
    """Rows in compressed form: row b has `values[starts[b] : starts[b + 1]]` in those `columns`."""

    starts: Tensor
    columns: Tensor
    values: Tensor
    targets: Tensor | None = None  # a set array


def warp(true: Tensor, drawn: Tensor, wrong: Tensor, rivals: Tensor) -> Tensor:
    """The loss of each true label [P], given the scores [P, draws] of labels drawn at random, some of them `wrong`.

    If the n-th wrong one is the first within the margin, about `rivals / n` outrank the true one.
    """
    hinges = (1 - true[:, None] + drawn) * wrong
    first = (hinges > 0).byte().argmax(1, keepdim=True)
    rank = (rivals[:, None] // wrong.cumsum(1).gather(1, first).clamp(min=1)).clamp(min=1)
    harmonic = torch.digamma(rank + 1.0) - torch.digamma(torch.ones((), device=true.device))  # 1 + 1/2 + ... + 1/rank
    return (harmonic * hinges.gather(1, first).relu())[:, 0]


class Wsabie(Trainable):
    """`kernel` [L, neighbours] lists the features that each label sees. Without neighbours, it sees all."""

    def __init__(self, config: Config, features: int, count: int, neighbours: int) -> None:
        super().__init__(config)
        width = config.wsabie.width
        self.features = nn.Parameter(torch.randn(features, width) * 0.1 / width**0.5)
        self.labels = nn.Parameter(torch.randn(count, width) * 0.1 / width**0.5)
        self.kernel = nn.Buffer(torch.zeros(count, min(neighbours, features), dtype=torch.long))

    @torch.no_grad()
    def follow(self, first: "Wsabie") -> None:
        """Begin where a fit without a kernel ended, and keep the features that each label scored highest there."""
        self.features.copy_(first.features)
        self.labels.copy_(first.labels)
        parts = first.labels.split(_LABELS_AT_ONCE)
        nearest = [(part @ first.features.T).topk(self.kernel.shape[1])[1] for part in parts]
        self.kernel.copy_(torch.cat(nearest))

    def scores(self, batch: SparseBatch, labels: Tensor) -> Tensor:
        """[B, K]: the sum over features d of `K[d, t] (A_d x_d) . B_t`."""
        values, rows = (
            functional.dropout(batch.values, self.config.network.dropout, self.training),
            len(batch.starts) - 1,
        )
        vectors = functional.embedding(labels, self.labels)
        if not self.kernel.shape[1]:
            bags = functional.embedding_bag(
                batch.columns, self.features, batch.starts[:-1], mode="sum", per_sample_weights=values
            )
            return bags @ vectors.T
        # Only the features in this batch have a row, and one more row of zeros stands for all the others.
        present, places = batch.columns.unique(return_inverse=True)
        table = values.new_zeros(len(present) + 1, rows)
        table[places, torch.arange(rows, device=values.device).repeat_interleave(batch.starts.diff())] = values
        row_of = self.kernel.new_full((len(self.features),), len(present))
        row_of[present] = torch.arange(len(present), device=values.device)
        seen = row_of[self.kernel[labels]]  # [K, neighbours]
        weights = functional.pad(vectors @ functional.embedding(present, self.features).T, (0, 1)).gather(1, seen)
        return functional.embedding_bag(seen, table, mode="sum", per_sample_weights=weights.to(table)).T

    def loss(self, batch: SparseBatch) -> Tensor:
        assert batch.targets is not None
        targets, count, draws = batch.targets.long(), len(self.labels), self.config.wsabie.draws
        rows, places = (targets >= 0).nonzero(as_tuple=True)
        # The batch's true labels draw from one pool, so that a step never scores more than that and themselves.
        pool = torch.randperm(count, device=targets.device)[: 4 * draws]
        drawn = pool[torch.randint(len(pool), (len(rows), draws), device=targets.device)]
        labels, columns = torch.cat([targets[rows, places, None], drawn], 1).unique(return_inverse=True)
        if not len(labels):
            return 0 * self.labels.sum()
        scores = self.scores(batch, labels).float()[rows[:, None], columns]
        wrong = (drawn[..., None] != targets[rows, None]).all(-1)
        return warp(scores[:, 0], scores[:, 1:], wrong, count - (targets[rows] >= 0).sum(1)).sum() / len(targets)

    @torch.no_grad()
    def after_step(self) -> None:
        for table in (self.features, self.labels):
            table.renorm_(2, 0, self.config.wsabie.norm)
