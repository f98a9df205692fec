"""The reader's head: from a passage's word pieces and the aspects' queries to a verdict on each aspect.

It has no weight of any one aspect. It sees how like each piece is to an aspect, beside how like it is to the others.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.reader._cues import SUMMARIES
from aspectkit.pipeline.reader._reading import KINDS, LAYERS, WIDTH

_HIDDEN = 48
# These two are narrow so that the head learns what is an opinion, and what is a general aspect, but no topics.
_OF_A_PIECE, _OF_AN_ASPECT = 32, 4
_LIKENESSES = LAYERS * (SUMMARIES + 2) + 2


def _most(values: Tensor, present: Tensor, axis: int) -> Tensor:
    return values.masked_fill(~present, -1).amax(axis, keepdim=True)


def _mean(values: Tensor, present: Tensor, axis: int) -> Tensor:
    return (values * present).sum(axis, keepdim=True) / present.sum(axis, keepdim=True)


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.metric = nn.Parameter(torch.zeros(LAYERS, WIDTH, WIDTH))
        self.likeness = nn.Linear(4 * _LIKENESSES, _HIDDEN)
        self.piece = nn.Sequential(
            nn.Linear(LAYERS * WIDTH, _OF_A_PIECE), nn.Tanh(), nn.Dropout(0.2), nn.Linear(_OF_A_PIECE, _HIDDEN)
        )
        self.aspect = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(WIDTH, _OF_AN_ASPECT), nn.Tanh(), nn.Linear(_OF_AN_ASPECT, _HIDDEN)
        )
        self.neighbours = nn.Linear(3 * _HIDDEN, _HIDDEN)
        self.other_aspects = nn.Linear(_HIDDEN, _HIDDEN, bias=False)
        self.other_pieces = nn.Linear(_HIDDEN, _HIDDEN, bias=False)
        self.attention = nn.Linear(_HIDDEN, 2)
        self.pooled = nn.Linear(2 * _HIDDEN, _HIDDEN)
        self.other_verdicts = nn.Linear(_HIDDEN, _HIDDEN)
        self.mention = nn.Linear(_HIDDEN, 1)
        self.polarity = nn.Linear(LAYERS * WIDTH, 3)
        self.kinds = nn.Linear(LAYERS * WIDTH, len(KINDS))

    def _compared(
        self, pieces: Tensor, queries: Tensor, matches: Tensor, is_piece: Tensor, is_aspect: Tensor
    ) -> Tensor:
        """[B, A, T, features]: each likeness, and its lead over the nearest rival, all aspects and all pieces."""
        moved = torch.einsum("btld,lde->btle", functional.dropout(pieces, 0.1, self.training), self.metric)
        products = torch.einsum("btld,bakld->batkl", pieces + 0.05 * moved, queries) * (4 / WIDTH**0.5)
        phrases, terms = products[..., SUMMARIES:, :].chunk(2, 3)
        likeness = torch.cat([products[..., :SUMMARIES, :].flatten(3), phrases.amax(3), terms.amax(3), matches], -1)
        best, second = (
            functional.pad(likeness.masked_fill(~is_aspect, -1), (0, 0, 0, 0, 0, 1), value=-1).topk(2, 1)[0].chunk(2, 1)
        )
        rival = torch.where(likeness == best, second, best)
        leads = [
            likeness - rival,
            likeness - _mean(likeness, is_aspect, 1),
            2 * (likeness - _mean(likeness, is_piece, 2)),
        ]
        return torch.cat([likeness, *leads], -1)

    def forward(
        self, pieces: Tensor, queries: Tensor, matches: Tensor, is_piece: Tensor, is_aspect: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Log-probabilities [B, A, 4], and the attention [B, A, T] that they rest on.

        `pieces` is [B, T, layers, width], `queries` [B or 1, A, cues, layers, width] and `matches` [B, A, T, 2].
        `is_piece` [B, T] and `is_aspect` [B, A] are false for padding.
        """
        is_piece, is_aspect = is_piece[:, None, :, None], is_aspect[:, :, None, None]
        content = functional.dropout(pieces.flatten(2), 0.3, self.training)
        states = self.likeness(self._compared(pieces, queries, matches, is_piece, is_aspect))
        states = states + self.piece(content)[:, None] + self.aspect(queries[:, :, 1:2, 0] * WIDTH**0.5)
        states = functional.gelu(states) * is_piece

        padded = functional.pad(states, (0, 0, 1, 1))
        context = self.neighbours(torch.cat([padded[:, :, :-2], states, padded[:, :, 2:]], -1))
        context = context + self.other_aspects(_most(states, is_aspect, 1))
        context = context + self.other_pieces(_most(states, is_piece, 2))
        states = states + functional.gelu(context)

        for_mention, for_polarity = self.attention(states).masked_fill(~is_piece, -1e4).softmax(2).unbind(-1)
        attended = for_mention[:, :, None] @ states
        verdicts = functional.gelu(self.pooled(torch.cat([attended, _most(states, is_piece, 2)], -1)))
        verdicts = verdicts + self.other_verdicts(_most(verdicts, is_aspect, 1))
        mention = self.mention(functional.gelu(verdicts))[:, :, 0]
        polarity = (for_polarity @ self.polarity(content)).log_softmax(-1)
        classes = torch.cat([functional.logsigmoid(-mention), functional.logsigmoid(mention) + polarity], -1)
        return classes, for_polarity
