"""A pretrained encoder with adapters, under a small head in which each aspect attends to the review's word pieces."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from aspectkit.features.labels._schema import ABSENT, AspectSchema
from aspectkit.pipeline.nn._adapters import Adapted, adapt
from aspectkit.pipeline.nn._losses import CrossEntropy
from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.nn._transformer import layers_of
from aspectkit.pipeline.settings._config import Config

Review = Sequence[np.ndarray]  # the word pieces of each of its windows

PIECES_AT_ONCE = 1536  # a base encoder keeps about a gigabyte of activations for this many
_RANK = 16
_NAME_WEIGHT = 0.3
_SHORTEST_IN_A_PASS = 0.7  # of the longest window


@dataclass(frozen=True)
class ReviewBatch:
    reviews: Sequence[Review]
    targets: Tensor


def name_words(name: str) -> list[str]:
    """`FOOD#PRICES` has two, as have `food_prices` and `Food prices`."""
    return re.findall(r"[^\W_]+", name.lower())


def _parts(aspects: Sequence[str]) -> Tensor:
    """[A, A + words]: each aspect has a part of its own, and one for each word of its name."""
    names = [name_words(aspect) for aspect in aspects]
    words = sorted({word for name in names for word in name})
    shared = torch.tensor([[float(word in name) for word in words] for name in names])
    return torch.cat([torch.eye(len(aspects)), shared], 1)


def _passes(lengths: Sequence[int]) -> list[list[int]]:
    """Window numbers, in groups that fit in memory and need little padding."""
    passes: list[list[int]] = []
    longest = 0
    for window in sorted(range(len(lengths)), key=lambda window: -lengths[window]):
        alike = lengths[window] >= _SHORTEST_IN_A_PASS * longest
        if not (passes and alike and (len(passes[-1]) + 1) * longest <= PIECES_AT_ONCE):
            passes.append([])
            longest = lengths[window]
        passes[-1].append(window)
    return passes


class QueryHead(nn.Module):
    """An aspect's query is its name's vector plus its parts' vectors, so a rare aspect learns from its relatives.

    What the query finds says whether the aspect is mentioned. One layer for all aspects then says with which class.
    """

    def __init__(self, width: int, schema: AspectSchema) -> None:
        super().__init__()
        aspects, classes = schema.shape
        self.scale = 4 / width**0.5  # so that one learning rate suits every width
        self.parts = nn.Buffer(_parts(schema.aspects))
        self.names = nn.Buffer(torch.zeros(aspects, width))
        self.queries = nn.Parameter(torch.zeros(self.parts.shape[1], width))
        self.detectors = nn.Parameter(torch.zeros(self.parts.shape[1], width))
        self.polarity = nn.Linear(width, classes - 1, bias=False)
        self.mention_bias = nn.Parameter(torch.zeros(aspects))
        self.polarity_bias = nn.Parameter(torch.zeros(aspects, classes - 1))

    @torch.no_grad()
    def start_from(self, names: Tensor, priors: Tensor) -> None:
        """The vectors of the aspects' names [A, width], and the classes' shares [A, C]."""
        self.names.copy_(_NAME_WEIGHT * functional.normalize(names - names.mean(0), dim=1))
        mentioned = priors[:, ABSENT + 1 :]
        self.mention_bias.copy_((mentioned.sum(1) / priors[:, ABSENT]).log())
        self.polarity_bias.copy_(mentioned.log().log_softmax(1))

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        """Log-probabilities [B, A, C], from `states` [B, T, width] of which `real` [B, T] are no padding."""
        queries = self.names + self.scale * self.parts @ self.queries
        detectors = self.names + self.scale * self.parts @ self.detectors
        attention_weights = (states @ queries.T).masked_fill(~real[..., None], -torch.inf).softmax(1)
        summaries = attention_weights.transpose(1, 2) @ states  # [B, A, width]
        mention = ((summaries * detectors).sum(-1) + self.mention_bias)[..., None]
        polarity = (self.scale * self.polarity(summaries) + self.polarity_bias).log_softmax(-1)
        return torch.cat([functional.logsigmoid(-mention), functional.logsigmoid(mention) + polarity], -1)


class FinetunedNetwork(Trainable):
    """The networks that are made from one `pretrained` encoder share its weights, which none of them changes."""

    def __init__(self, config: Config, schema: AspectSchema, pretrained: Any) -> None:
        super().__init__(config)
        shared = {id(weight): weight for weight in pretrained.requires_grad_(False).parameters()}
        self.encoder = copy.deepcopy(pretrained, shared)
        if config.bert.tune == "all":
            adapt(self.encoder, _RANK)
        elif config.bert.tune:
            adapt(layers_of(self.encoder)[-config.bert.tune :], _RANK)
        adapt(self.encoder, 0)
        self.dropout = nn.Dropout(config.network.dropout)
        self.head = QueryHead(pretrained.config.hidden_size, schema)
        self.criterion = CrossEntropy()

    def train(self, mode: bool = True) -> Self:
        """The encoder's own dropout stays off: on a CPU it takes an eighth of a step."""
        super().train(mode)
        self.encoder.eval()
        return self

    def use_int8(self, enabled: bool) -> None:
        for layer in self.encoder.modules():
            if isinstance(layer, Adapted):
                layer.use_int8(enabled)

    def parameter_groups(self) -> list[dict[str, Any]]:
        adapters = [weight for weight in self.encoder.parameters() if weight.requires_grad]
        return [
            {"params": list(self.head.parameters()), "lr_scale": 1.0},
            {"params": adapters, "lr_scale": self.config.bert.rate / self.config.training.rate},
        ]

    def _encode(self, windows: Sequence[np.ndarray]) -> Tensor:
        pieces = [torch.from_numpy(window).long() for window in windows]
        padded = pad_sequence(pieces, True, self.encoder.config.pad_token_id or 0).to(self.device)
        real = pad_sequence([torch.ones_like(window) for window in pieces], True).to(self.device)
        states = self.encoder(input_ids=padded, attention_mask=real).last_hidden_state.float()
        return functional.layer_norm(states, states.shape[-1:])

    def states(self, reviews: Sequence[Review]) -> list[Tensor]:
        """For each review, [pieces, width]. A batch that is too large to keep is read again for its gradient."""
        windows = [window for review in reviews for window in review]
        lengths = [len(window) for window in windows]
        recompute = torch.is_grad_enabled() and sum(lengths) > PIECES_AT_ONCE
        by_window = {}
        for numbers in _passes(lengths):
            group = [windows[number] for number in numbers]
            states = checkpoint(self._encode, group, use_reentrant=False) if recompute else self._encode(group)
            for number, row in zip(numbers, states, strict=True):
                by_window[number] = row[: lengths[number]]
        joined = torch.cat([by_window[number] for number in range(len(windows))])
        return list(joined.split([sum(map(len, review)) for review in reviews]))

    def forward(self, reviews: Sequence[Review]) -> Tensor:
        """Log-probabilities [B, A, C]."""
        states = self.states(reviews)
        real = pad_sequence([review.new_ones(len(review), dtype=torch.bool) for review in states], True)
        scores: Tensor = self.head(self.dropout(pad_sequence(states, True)), real)
        return scores

    def loss(self, batch: ReviewBatch) -> Tensor:
        return self.criterion.forward(self(batch.reviews), batch.targets)
