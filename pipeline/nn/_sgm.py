"""SGM (Yang et al. 2018): a label set as a sequence, which the decoder gives a label at a time until it says "end"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectkit.pipeline.nn._attention import make_attention
from aspectkit.pipeline.nn._batch import Encoded
from aspectkit.pipeline.nn._decoder import LAYERS, GlobalEmbedding, Memory, StepDecoder
from aspectkit.pipeline.nn._pooling import MASKED
from aspectkit.pipeline.settings._config import Config


@dataclass(frozen=True)
class Decoded:
    """The most probable sequence for each row."""

    labels: Tensor  # [B, steps], padded with -1
    probabilities: Tensor  # [B, L], of a label's being drawn at some step along it
    attention: Tensor  # [B, steps, T]


class SgmHead(StepDecoder):
    """Label number `count` is the end."""

    def __init__(self, width: int, count: int, config: Config) -> None:
        super().__init__()
        decoder, label = config.decoder, config.decoder.label_width
        self.settings, self.switches, self.count = decoder, config.sgm, count
        self.convolved = config.network.encoder != "bilstm"
        self.most_labels = nn.Buffer(torch.tensor(1))
        self.attention = make_attention(decoder.attention, width, decoder.attention_width, 1)
        self.start = nn.Linear(width, LAYERS * width)
        self.labels = nn.Parameter(torch.randn(count + 1, label) * 0.3)
        self.global_embedding = GlobalEmbedding(label) if config.sgm.global_embedding == "learnt" else None
        self.cells = nn.ModuleList(nn.LSTMCell(size, width) for size in (label + width, width))
        self.dropout = nn.Dropout(config.network.dropout)
        self.output = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.Tanh(), nn.Linear(2 * width, count + 1))

    def _open(self, encoded: Encoded) -> tuple[Tensor, Tensor, Tensor, Memory]:
        """The attention's keys, and the first step's label embedding, context and memory."""
        fed, memory = self._begin(encoded.peak if self.convolved else encoded.ends)
        keys = self.attention.keys(encoded.states)[0]
        return keys, fed, self._context(encoded, keys, memory)[1], memory

    def _context(self, encoded: Encoded, keys: Tensor, memory: Memory) -> tuple[Tensor, Tensor]:
        if self.switches.attention:
            return self._attend(0, encoded, keys, memory)
        beams = len(memory[0][0]) // len(keys)
        return (MASKED * ~encoded.mask[:, None]).expand(-1, beams, -1), encoded.peak.repeat_interleave(beams, 0)

    def _scores(self, output: Tensor, context: Tensor, given: Tensor) -> Tensor:
        """Log-probabilities [rows, L + 1], after the labels already `given`."""
        logits = self.output(torch.cat([output, context], -1)).float()
        return (logits.scatter(1, given, MASKED) if self.switches.mask else logits).log_softmax(-1)

    def _embed(self, label: Tensor, scores: Tensor) -> Tensor:
        chosen = functional.embedding(label, self.labels)
        if self.switches.global_embedding == "off":
            return chosen
        expected = (scores.exp() @ self.labels).to(chosen)
        if self.global_embedding:
            return self.global_embedding(chosen, expected)
        return torch.lerp(chosen, expected, self.switches.weight)

    def sequences(self, targets: Tensor) -> Tensor:
        """A set array with the end after each row's labels, and no wider than that needs."""
        sizes = (targets >= 0).sum(1, keepdim=True)
        return functional.pad(targets[:, : int(sizes.max())], (0, 1), value=-1).scatter(1, sizes, self.count)

    def forward(self, encoded: Encoded, targets: Tensor) -> Tensor:
        """Log-probabilities [B, steps, L + 1], each step being told the gold labels before it."""
        gold = self.sequences(targets)
        gold = torch.where(gold < 0, self.count, gold)
        keys, fed, context, memory = self._open(encoded)
        results = []
        for step in range(gold.shape[1]):
            output, memory = self._advance(fed, context, memory)
            _, context = self._context(encoded, keys, memory)
            results.append(self._scores(output, context, gold[:, :step]))
            fed = self._embed(gold[:, step], results[-1])
        return torch.stack(results, 1)

    def decode(self, encoded: Encoded) -> Decoded:
        """Beam search. A finished sequence stays in the beam, and goes on saying "end" at no cost."""
        keys, fed, context, memory = self._open(encoded)
        rows, symbols, device = len(fed), self.count + 1, fed.device
        only_end = torch.full((symbols,), MASKED, device=device).index_fill(0, torch.tensor(self.count).to(device), 0)
        totals = torch.zeros(rows, 1, device=device)  # [B, beams]
        given = torch.zeros(rows, 0, dtype=torch.long, device=device)  # [B * beams, steps so far]
        undrawn = torch.ones(rows, symbols, device=device)
        attention = torch.zeros(rows, 0, encoded.mask.shape[1], device=device)
        for _ in range(int(self.most_labels)):
            output, memory = self._advance(fed, context, memory)
            energies, context = self._context(encoded, keys, memory)
            ended = (given == self.count).any(1, keepdim=True)
            scores, beams = torch.where(ended, only_end, self._scores(output, context, given)), totals.shape[1]
            extended = (totals[..., None] + scores.view(rows, beams, symbols)).flatten(1)
            totals, kept = extended.topk(min(self.settings.beam, extended.shape[1]))
            parents = (kept // symbols + beams * torch.arange(rows, device=device)[:, None]).flatten()
            given = torch.cat([given[parents], (kept % symbols).view(-1, 1)], 1)
            undrawn = (undrawn * (1 - scores.exp()))[parents]
            attention = torch.cat([attention, energies.softmax(-1).flatten(0, 1)[:, None]], 1)[parents]
            memory, context = [(state[parents], cell[parents]) for state, cell in memory], context[parents]
            fed = self._embed(given[:, -1], scores[parents])
            if (given[:: totals.shape[1], -1] == self.count).all():  # no other can overtake a leader that has ended
                break
        best = slice(None, None, totals.shape[1])
        return Decoded(torch.where(given[best] == self.count, -1, given[best]), 1 - undrawn[best, :-1], attention[best])
