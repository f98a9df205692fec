"""ELMo's first layer: a word's bytes, through convolutions and highway layers, to one vector."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from aspectkit.elmo._options import Options

# These sizes and numbers are AllenNLP's.
IDS_PER_WORD = 50
CHARACTERS = 262
# No word of a review holds white space, so none can be taken for these marks.
SENTENCE_START, SENTENCE_END = "<S> ", "</S> "
_MARKS = {SENTENCE_START: [256], SENTENCE_END: [257]}
_WORD_START, _WORD_END, _PAD = 258, 259, 260
_WORDS_AT_ONCE = 1024  # which bounds the memory


def character_ids(words: Sequence[str]) -> Tensor:
    """[words, 50], in AllenNLP's numbering: every id is one higher than its byte or mark."""
    ids = np.full((len(words), IDS_PER_WORD), _PAD, dtype=np.int16)
    for row, word in enumerate(words):
        body = _MARKS.get(word) or word.encode("utf-8", "ignore")[: IDS_PER_WORD - 2]
        ids[row, : len(body) + 2] = (_WORD_START, *body, _WORD_END)
    return torch.from_numpy(ids + 1)


class Highway(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.transform, self.carry = nn.Linear(width, width), nn.Linear(width, width)
        nn.init.constant_(self.carry.bias, -2.0)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.lerp(inputs, self.transform(inputs).relu().to(inputs), self.carry(inputs).sigmoid().to(inputs))


class CharacterCnn(nn.Module):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self.widths = [width for width, _ in options.filters]
        self.activation = torch.tanh if options.activation == "tanh" else torch.relu
        self.embedding = nn.Embedding(CHARACTERS, options.character_width, padding_idx=0)
        # Each convolution is a matrix product over windows of the flattened characters.
        self.filters = nn.ModuleList(nn.Linear(w * options.character_width, count) for w, count in options.filters)
        total = sum(count for _, count in options.filters)
        self.highways = nn.Sequential(*(Highway(total) for _ in range(options.highways)))
        self.projection = nn.Linear(total, options.width)

    def forward(self, ids: Tensor) -> Tensor:
        """[words, 50] to [words, width]. Short and long words go apart, so that few pads are convolved."""
        lengths = (ids != _PAD + 1).sum(1)
        order = lengths.argsort(stable=True)
        short = int((lengths <= 8).sum())
        parts = [part for side in (order[:short], order[short:]) if len(side) for part in side.split(_WORDS_AT_ONCE)]
        vectors = [self._encode(ids[part].long(), int(lengths[part[-1]])) for part in parts]
        return torch.cat(vectors)[order.argsort()]

    def _encode(self, ids: Tensor, longest: int) -> Tensor:
        pooled = []
        characters = self.embedding(ids[:, : longest + max(self.widths)])  # [words, ids, E]
        size = characters.shape[-1]
        for width, convolution in zip(self.widths, self.filters, strict=True):
            # All windows past the first that holds only pads repeat that one, so the maximum does not need them.
            windows = characters[:, : longest + width].flatten(1).unfold(1, width * size, size)
            pooled.append(convolution(windows.contiguous()).max(1).values)
        return self.projection(self.highways(self.activation(torch.cat(pooled, -1))))
