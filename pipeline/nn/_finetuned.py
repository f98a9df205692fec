"""A pretrained encoder with adapters, under a small head in which each aspect attends to the review's word pieces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from aspectkit.features.labels._schema import ABSENT, AspectSchema
from aspectkit.pipeline.encoders._adapters import adapt, frozen_copy
from aspectkit.pipeline.encoders._halves import can_be_halved, layers_of, lower_half, upper_half
from aspectkit.pipeline.nn._losses import CrossEntropy
from aspectkit.pipeline.nn._trainable import Trainable
from aspectkit.pipeline.nn._transformer import window_states
from aspectkit.pipeline.settings._config import Config

Review = Sequence[np.ndarray]  # for each of its windows, the word pieces, or their states below the tuned layers

_RANK = 16
_NAME_WEIGHT = 0.3  # the length of the part of a query that comes from the aspect's name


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
        self.encoder = frozen_copy(pretrained.requires_grad_(False))
        if config.bert.tune == "all":
            adapt(self.encoder, _RANK)
        elif config.bert.tune:
            adapt(layers_of(self.encoder)[-config.bert.tune :], _RANK)
        tuned = config.bert.tune
        in_part = isinstance(tuned, int) and tuned < pretrained.config.num_hidden_layers
        # The layers of the upper half.
        self.top = int(tuned or 0) if in_part and can_be_halved(pretrained.config) else 0
        self.dropout = nn.Dropout(config.network.dropout)
        self.head = QueryHead(pretrained.config.hidden_size, schema)
        self.criterion = CrossEntropy()

    def train(self, mode: bool = True) -> Self:
        """The encoder's own dropout stays off: on a CPU it takes an eighth of a step."""
        super().train(mode)
        self.encoder.eval()
        return self

    def parameter_groups(self) -> list[dict[str, Any]]:
        adapters = [weight for weight in self.encoder.parameters() if weight.requires_grad]
        return [
            {"params": list(self.head.parameters()), "lr_scale": 1.0},
            {"params": adapters, "lr_scale": self.config.bert.rate / self.config.training.rate},
        ]

    @torch.no_grad()
    def lower_states(self, reviews: Sequence[Review]) -> Sequence[Review]:
        """The reviews as the frozen layers have read them, which is the same for all epochs and all networks."""
        windows = [window for review in reviews for window in review]
        if not self.top or windows[0].ndim == 2:
            return reviews
        states = iter(window_states(lower_half(self.encoder, self.top), windows))
        return [[next(states).cpu().numpy() for _ in review] for review in reviews]

    def layers_after(self, review: Review) -> Any:
        """The part of the encoder that a review in this form has yet to go through."""
        return upper_half(self.encoder, self.top) if review[0].ndim == 2 else self.encoder

    def states(self, reviews: Sequence[Review]) -> list[Tensor]:
        """For each review, [pieces, width]."""
        windows = [window for review in reviews for window in review]
        joined = torch.cat(window_states(self.layers_after(reviews[0]), windows))
        normal = functional.layer_norm(joined, joined.shape[-1:])
        return list(normal.split([sum(map(len, review)) for review in reviews]))

    def forward(self, reviews: Sequence[Review]) -> Tensor:
        """Log-probabilities [B, A, C]."""
        states = self.states(reviews)
        real = pad_sequence([review.new_ones(len(review), dtype=torch.bool) for review in states], True)
        scores: Tensor = self.head(self.dropout(pad_sequence(states, True)), real)
        return scores

    def loss(self, batch: ReviewBatch) -> Tensor:
        return self.criterion.forward(self(batch.reviews), batch.targets)
