"""Training losses. Each takes log-probabilities and target distributions, both [B, A, C]."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.settings._config import Loss


def symmetric_kl(first: Tensor, second: Tensor) -> Tensor:
    """The mean of KL(p, q) and KL(q, p) over the last axis of two sets of log-probabilities."""
    return ((first.exp() - second.exp()) * (first - second)).sum(-1) / 2


class CrossEntropy(nn.Module):
    def forward(self, scores: Tensor, targets: Tensor) -> Tensor:
        return -(targets * scores).sum() / targets.sum().clamp(min=1)


class PrAucLoss(CrossEntropy):
    """Eban et al. (2017): the area under the precision-recall curve of each (aspect, class) cell against the rest.

    That ignores a constant added to a class's scores, so cross-entropy is mixed in to keep the classes comparable.
    """

    def __init__(self, aspects: int, classes: int, settings: Loss) -> None:
        super().__init__()
        self.settings = settings
        self.anchors = nn.Buffer((torch.arange(settings.anchors) + 0.5) / settings.anchors)
        self.priors = nn.Buffer(torch.full((aspects, classes), 1 / classes))
        self.biases = nn.Parameter(torch.zeros(aspects, classes, settings.anchors))
        self.multipliers = nn.Parameter(torch.ones(aspects, classes, settings.anchors))

    def forward(self, scores: Tensor, targets: Tensor) -> Tensor:
        odds = scores - (-scores.clamp(max=-1e-6).expm1()).log()
        return self.lagrangian(odds, targets) + self.settings.cross_entropy * super().forward(scores, targets)

    def lagrangian(self, scores: Tensor, targets: Tensor) -> Tensor:
        margins = scores[..., None] + self.biases  # [B, A, C, K]
        if self.settings.surrogate == "hinge":
            missed, raised, kappa = (1 - margins).relu(), (1 + margins).relu(), 1.0
        else:
            missed, raised, kappa = functional.softplus(-margins), functional.softplus(margins), math.log(2)
        known = targets.sum(-1, keepdim=True)
        rows = known.sum(0).clamp(min=1)[..., None]
        positive = (targets[..., None] * missed).sum(0) / rows  # [A, C, K]
        negative = ((known - targets)[..., None] * raised).sum(0) / rows
        # The same value with the opposite gradient, so that one descent step ascends on the multipliers.
        multipliers = 2 * self.multipliers.detach() - self.multipliers
        slack = (1 - self.anchors) * (positive - kappa * self.priors[..., None]) + self.anchors * negative
        return (positive + multipliers * slack).mean()

    @torch.no_grad()
    def project(self) -> None:
        """No anchor is feasible for a very rare class, whose multipliers would otherwise grow without end."""
        self.multipliers.clamp_(0, self.settings.multiplier_cap)
