"""The competition's head: a two-layer LSTM that takes one aspect a step and hands its verdict to the next."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from aspectkit.pipeline.nn._attention import AdditiveAttention, ProductAttention, make_attention
from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.nn._pooling import MASKED, SharedPolarity, mention_and_polarity
from aspectkit.pipeline.settings._config import Decoder

LAYERS = 2
Memory = list[tuple[Tensor, Tensor]]  # each layer's output and cell, [B * beams, D]


class GlobalEmbedding(nn.Module):
    """`g = (1 - H) * e + H * ebar` with `H = sigmoid(W1 e + W2 ebar)` (Yang et al. 2018)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(2 * width, width, bias=False)

    def forward(self, chosen: Tensor, expected: Tensor) -> Tensor:
        return chosen + self.gate(torch.cat([chosen, expected], -1)).sigmoid() * (expected - chosen)


class StepDecoder(nn.Module):
    """The step that this head and SGM share: attend to the words, and move the LSTM on."""

    settings: Decoder
    attention: AdditiveAttention | ProductAttention
    start: nn.Linear
    cells: nn.ModuleList
    dropout: nn.Dropout

    def _begin(self, summary: Tensor) -> tuple[Tensor, Memory]:
        """The first step's label embedding and memory."""
        outputs = self.start(summary).tanh().chunk(LAYERS, -1)
        fed = outputs[0].new_zeros(summary.shape[0], self.settings.label_width)
        return fed, [(output, torch.zeros_like(output)) for output in outputs]

    def _attend(self, step: int, encoded: Encoded, keys: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        """The words' scores [B, beams, T], and the context [B * beams, D]."""
        state = memory[-1][0].unflatten(0, (keys.shape[0], -1))  # [B, beams, D]
        energies = self.attention(step, keys, state).float().masked_fill(~encoded.mask[:, None], MASKED)
        return energies, (energies.softmax(-1) @ encoded.states).flatten(0, 1)

    def _advance(self, fed: Tensor, context: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        output, updated = torch.cat([fed, context], -1), []
        for cell, previous in zip(self.cells, memory, strict=True):
            updated.append(cell(output, previous))
            output = self.dropout(updated[-1][0])
        return output, updated


class DecoderHead(StepDecoder):
    def __init__(self, width: int, order: Sequence[int], classes: int, settings: Decoder, dropout: float) -> None:
        super().__init__()
        steps, label = len(order), settings.label_width
        self.settings = settings
        self.order = nn.Buffer(torch.tensor(order))
        self.attention = make_attention(settings.attention, width, settings.attention_width, steps)
        self.start = nn.Linear(width, LAYERS * width)
        self.labels = nn.Parameter(torch.randn(steps, classes, label) * 0.3)
        self.global_embedding = GlobalEmbedding(label) if settings.feed == "global" else None
        self.cells = nn.ModuleList(nn.LSTMCell(size, width) for size in (label + width, width))
        self.dropout = nn.Dropout(dropout)
        self.outputs = nn.ModuleList(nn.Linear(2 * width, classes) for _ in range(steps))
        self.polarity = SharedPolarity(width, steps, classes) if settings.output == "split" else None

    def _step(self, step: int, encoded: Encoded, keys: Tensor, fed: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Log-probabilities [B * beams, C] and the new memory."""
        energies, context = self._attend(step, encoded, keys, memory)
        output, updated = self._advance(fed, context, memory)
        own = self.outputs[step](torch.cat([output, context], -1)).float()
        if self.polarity is None:
            return own.log_softmax(-1), updated
        mention = own[:, 0] + energies.logsumexp(-1).flatten() - 5
        return mention_and_polarity(mention, 0.3 * own[:, 1:] + self.polarity(output + context, step)), updated

    def forward(self, encoded: Encoded, targets: Tensor | None) -> Tensor:
        """[B, A, C] in the schema's order. Only teacher forcing, in training, looks at `targets`."""
        if self.settings.feed == "beam" and not self.training:
            return self._beam_search(encoded)[:, self.order.argsort()]
        gold = targets[:, self.order] if targets is not None and self.settings.teacher_forcing else None
        keys = [each.float() for each in self.attention.keys(encoded.states)]
        # On a CPU, a step's products are too small to repay the casts to bf16.
        with torch.autocast("cpu", enabled=False) if self.training else nullcontext():
            return self._decode(Encoded(encoded.states.float(), encoded.mask), keys, gold)[:, self.order.argsort()]

    def _decode(self, encoded: Encoded, each_keys: Sequence[Tensor], gold: Tensor | None) -> Tensor:
        fed, memory = self._begin(encoded.summary)
        results = []
        for step, (keys, labels) in enumerate(zip(each_keys, self.labels, strict=True)):
            scores, memory = self._step(step, encoded, keys, fed, memory)
            results.append(scores)
            best = scores.argmax(-1)
            if gold is not None and self.training:
                best = torch.where(gold[:, step].any(-1), gold[:, step].argmax(-1), best)
            fed = labels.index_select(0, best)
            if self.global_embedding:
                fed = self.global_embedding(fed, scores.exp() @ labels)
        return torch.stack(results, 1)

    def _beam_search(self, encoded: Encoded) -> Tensor:
        """Each step's distribution along the most probable sequence of labels."""
        fed, memory = self._begin(encoded.summary)
        rows, classes = fed.shape[0], self.labels.shape[1]
        totals = torch.zeros(rows, 1, device=fed.device)  # [B, beams]
        history = torch.zeros(rows, 0, classes, device=fed.device)  # [B * beams, steps so far, C]
        for step, keys in enumerate(self.attention.keys(encoded.states)):
            scores, memory = self._step(step, encoded, keys, fed, memory)
            beams = totals.shape[1]
            extended = (totals[..., None] + scores.view(rows, beams, classes)).flatten(1)
            totals, kept = extended.topk(min(self.settings.beam, extended.shape[1]))
            parents = (kept // classes + beams * torch.arange(rows, device=fed.device)[:, None]).flatten()
            history = torch.cat([history, scores[:, None]], 1)[parents]
            memory = [(output[parents], cell[parents]) for output, cell in memory]
            fed = self.labels[step, kept.flatten() % classes]
        return history.unflatten(0, (rows, -1))[:, 0]
