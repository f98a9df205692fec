"""The attention head: each aspect pools the review with an attention vector of its own."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.nn._batch import Encoded

MASKED = -1e9  # the attention score of padding


def mention_and_polarity(mention: Tensor, polarity: Tensor) -> Tensor:
    """Log-probabilities [..., C] from the logit of being mentioned [...] and the other classes' logits [..., C - 1]."""
    mention = mention.float()[..., None]
    return torch.cat([functional.logsigmoid(-mention), functional.logsigmoid(mention) + polarity.log_softmax(-1)], -1)


class SharedPolarity(nn.Module):
    """One reading of polarity for all aspects, so that a rare aspect learns "bad" from the common ones.

    Each aspect tints it with an embedding, since "fast" and "cheap" are not praise everywhere.
    """

    def __init__(self, width: int, aspects: int, classes: int) -> None:
        super().__init__()
        self.tints = nn.Parameter(torch.zeros(aspects, width))
        self.mix = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Dropout(0.1), nn.Linear(width, width))
        self.output = nn.Linear(width, classes - 1, bias=False)

    def forward(self, pooled: Tensor, aspect: int | slice) -> Tensor:
        return self.output(pooled + self.mix(pooled + self.tints[aspect]))


class AttentionHead(nn.Module):
    def __init__(self, width: int, aspects: int, classes: int) -> None:
        super().__init__()
        self.queries = nn.Linear(width, aspects + 1)  # the last one pools the mood of the whole review
        self.own = nn.Parameter(torch.zeros(aspects, width, classes))
        self.bias = nn.Parameter(torch.zeros(aspects, classes))
        self.salience = nn.Parameter(torch.ones(aspects))
        self.polarity = SharedPolarity(width, aspects, classes)
        self.mood = nn.Linear(width, classes - 1, bias=False)
        self.own_mood = nn.Parameter(torch.zeros(aspects, width, classes - 1))

    def forward(self, encoded: Encoded, targets: Tensor | None) -> Tensor:
        energies = self.queries(encoded.states).float().masked_fill(~encoded.mask[..., None], MASKED).transpose(1, 2)
        pooled = energies.softmax(-1) @ encoded.states  # [B, A + 1, D]
        aspects, mood = pooled[:, :-1], pooled[:, -1]
        own = torch.einsum("bad,adc->bac", aspects, self.own)
        # The softmax hides whether any word scored high; the log-sum-exp of the scores says so.
        mention = own[..., 0] + self.salience * (energies[:, :-1].logsumexp(-1) - 5) + self.bias[:, 0]
        specific = own[..., 1:] + torch.einsum("bd,adc->bac", mood, self.own_mood)
        polarity = self.polarity(aspects, slice(None)) + self.mood(mood)[:, None] + 0.3 * specific
        return mention_and_polarity(mention, polarity + self.bias[:, 1:])
