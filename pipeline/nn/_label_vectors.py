"""A vector for each label: learnt, helped by its name, and maybe mixed with its neighbours' by graph attention.

`labels` is [K] for a whole batch or [B, K] for each row, and only those labels are computed.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.settings._config import Graph


class GraphAttention(nn.Module):
    """One layer over each label's list of neighbours. An edge's weight scales its attention."""

    def __init__(self, count: int, width: int, settings: Graph) -> None:
        super().__init__()
        self.settings, most = settings, min(settings.neighbours, count)
        self.neighbours = nn.Buffer(torch.arange(count)[:, None].repeat(1, most))
        self.strengths = nn.Buffer(torch.ones(count, most))
        self.transform = nn.Linear(width, width, bias=False)
        self.judges = nn.Parameter(torch.randn(2, settings.heads, width // settings.heads) / width**0.5)

    def forward(self, vectors: Tensor, neighbours: Tensor, strengths: Tensor) -> Tensor:
        """From `vectors` [U, D], and lists [K, n] of rows of those that begin with the label itself, to [K, D]."""
        values = self.transform(vectors).unflatten(-1, (self.settings.heads, -1))  # [U, heads, D / heads]
        own, other = (values * self.judges[:, None]).sum(-1)
        energies = functional.leaky_relu(own[neighbours[:, :1]] + other[neighbours], 0.2) + strengths.log()[..., None]
        mixed = (energies.softmax(1)[..., None] * values[neighbours]).sum(1).flatten(1)
        return vectors[neighbours[:, 0]] + functional.elu(mixed)


class LabelVectors(nn.Module):
    def __init__(self, count: int, width: int, named: int, graph: Graph | None = None) -> None:
        super().__init__()
        self.each = nn.Parameter(torch.randn(count, width) / width**0.5)
        self.names = nn.Buffer(torch.zeros(count, named))
        self.from_name = nn.Linear(named, width, bias=False) if named else None
        self.graph = GraphAttention(count, width, graph) if graph and graph.enabled else None

    def _alone(self, labels: Tensor) -> Tensor:
        vectors = functional.embedding(labels, self.each)
        return vectors + self.from_name(self.names[labels]) if self.from_name else vectors

    def forward(self, labels: Tensor) -> Tensor:
        if not self.graph:
            return self._alone(labels)
        if labels.ndim == 1 and labels.shape[0] == len(self.each):
            return self.graph(self._alone(labels.sort().values), self.graph.neighbours, self.graph.strengths)[labels]
        wanted, places = labels.unique(return_inverse=True)
        needed, neighbours = self.graph.neighbours[wanted].unique(return_inverse=True)
        return self.graph(self._alone(needed), neighbours, self.graph.strengths[wanted])[places]
