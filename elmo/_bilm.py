"""The bidirectional language model of Peters et al. (2018)."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from aspectkit.elmo._characters import SENTENCE_END, SENTENCE_START, CharacterCnn, character_ids
from aspectkit.elmo._options import Options
from aspectkit.features.text._vocabulary import UNK

Layer = Callable[[Tensor], Tensor]


def reverse_rows(states: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of [B, T, D] within its length. Padding stays at the end, where an LSTM meets it last."""
    rows, steps, _ = states.shape
    positions = torch.arange(steps, device=states.device)
    mirrored = torch.where(positions < lengths[:, None], lengths[:, None] - 1 - positions, positions)
    flat = mirrored + steps * torch.arange(rows, device=states.device)[:, None]
    return states.flatten(0, 1).index_select(0, flat.flatten()).view_as(states)


class FusedLstm(nn.LSTM):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width, batch_first=True)
        with torch.no_grad():
            self.get_parameter("bias_ih_l0")[width : 2 * width] += 1  # begin by remembering

    def forward(self, inputs: Tensor) -> Tensor:  # type: ignore[override]
        if not inputs.is_cuda:
            return super().forward(inputs)[0]
        self.flatten_parameters()  # a copy's weights are scattered
        with torch.autocast("cuda", enabled=False):  # which would run cuDNN in fp16, with no scaling of the loss
            return super().forward(inputs.float())[0]


def _sigmoid_layer(weights: Tensor, bias: Tensor) -> Layer:
    """oneDNN lays the weights out once, where a plain product would do that at every step."""
    kernels = torch.ops.mkldnn
    if weights.is_cpu and torch.backends.mkldnn.is_available() and hasattr(kernels, "_reorder_linear_weight"):
        packed = kernels._reorder_linear_weight(weights, 128)
        return lambda inputs: kernels._linear_pointwise(inputs, packed, bias, "sigmoid", [], "")
    return lambda inputs: torch.addmm(bias, inputs, weights.T).sigmoid_()


class ProjectedLstm(nn.Module):
    """An LSTM with a clipped cell and a clipped projection. Gates are in torch's order: input, forget, cell, output."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.options = options
        self.input = nn.Linear(options.width, 4 * options.cell)
        self.recurrent = nn.Linear(options.width, 4 * options.cell, bias=False)
        self.projection = nn.Linear(options.cell, options.width, bias=False)
        with torch.no_grad():
            self.input.bias[options.cell : 2 * options.cell] += 1

    def frozen(self) -> Layer:
        """`forward` for weights that no longer change: one product and one sigmoid make a step's gates."""
        options, projection = self.options, self.projection.weight.detach().T.contiguous()
        # tanh(x) = 2 sigmoid(2x) - 1, and on a CPU the sigmoid is several times faster.
        double = projection.new_tensor([1, 1, 2, 1]).repeat_interleave(options.cell)
        weights = torch.cat([self.input.weight, self.recurrent.weight], 1).detach() * double[:, None]
        gates = _sigmoid_layer(weights, self.input.bias.detach() * double)

        def run(inputs: Tensor) -> Tensor:
            rows, steps, width = inputs.shape
            both = inputs.new_zeros(steps + 1, rows, 2 * width)  # each step's input, beside the output of the last
            both[:-1, :, :width] = inputs.transpose(0, 1)
            cell, hidden = inputs.new_zeros(2, rows, options.cell)
            for step in range(steps):
                admit, keep, candidate, emit = gates(both[step]).chunk(4, 1)
                cell.mul_(keep).addcmul_(admit, candidate, value=2).sub_(admit)
                torch.mul(cell.clamp_(-options.cell_clip, options.cell_clip), 2, out=hidden).sigmoid_()
                state = hidden.sub_(0.5).mul_(emit) @ projection
                both[step + 1, :, width:] = state.mul_(2).clamp_(-options.projection_clip, options.projection_clip)
            return both[1:, :, width:].transpose(0, 1)

        return run

    def forward(self, inputs: Tensor) -> Tensor:
        options = self.options
        state, cell = inputs.new_zeros(len(inputs), options.width), inputs.new_zeros(len(inputs), options.cell)
        outputs = []
        for step in inputs.unbind(1):
            gates = torch.addmm(self.input(step), state, self.recurrent.weight.T)
            admit, keep, candidate, emit = gates.chunk(4, 1)
            cell = torch.addcmul(keep.sigmoid() * cell, admit.sigmoid(), candidate.tanh())
            cell = cell.clamp(-options.cell_clip, options.cell_clip)
            state = self.projection(emit.sigmoid() * cell.tanh())
            state = state.clamp(-options.projection_clip, options.projection_clip)
            outputs.append(state)
        return torch.stack(outputs, 1)


def checksums(words: Sequence[str]) -> Tensor:
    return torch.tensor([zlib.crc32(word.encode("utf-8", "ignore")) for word in words], dtype=torch.long)


class BiLM(nn.Module):
    """Given the `checksums` of the `known` words, it reads any other as `<unk>`."""

    known: Tensor | None

    def __init__(self, options: Options, known: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("known", known)
        self.options = options
        self.characters = CharacterCnn(options)
        self.directions = nn.ModuleList(
            nn.ModuleList(
                ProjectedLstm(options) if options.projected else FusedLstm(options.width, options.width)
                for _ in range(options.layers)
            )
            for _ in range(2)
        )

    def spellings(self, words: Sequence[str]) -> Tensor:
        """The character ids [words, 50] by which it reads these words."""
        if self.known is not None:
            known = torch.isin(checksums(words), self.known.cpu()).tolist()
            marks = (SENTENCE_START, SENTENCE_END)
            words = [word if kept or word in marks else UNK for word, kept in zip(words, known, strict=True)]
        return character_ids(words)

    def direction(self, index: int, words: Tensor) -> list[Tensor]:
        """Each layer's output, [B, T, width], for words given in the order in which this direction reads them."""
        return _stacked(list(self.directions[index].children()), words)


def _stacked(lstms: Sequence[Layer], words: Tensor) -> list[Tensor]:
    outputs = [words]
    for depth, lstm in enumerate(lstms):
        outputs.append(lstm(outputs[-1]) + outputs[-1] if depth else lstm(words))
    return outputs[1:]


class FrozenLstms:
    """The LSTMs of a trained biLM."""

    def __init__(self, model: BiLM) -> None:
        self.ahead, self.behind = (
            [lstm.frozen() if isinstance(lstm, ProjectedLstm) else lstm for lstm in direction.children()]
            for direction in model.directions
        )

    def __call__(self, marked: Tensor, lengths: Tensor) -> Tensor:
        """From marked sentences [B, T + 2, width], to all layers of their words [layers + 1, B, T, 2 * width].

        Each row starts from a zero state. Neither direction need read the mark that it would meet last.
        """
        words = marked[:, 1:-1]
        forward = [layer[:, 1:] for layer in _stacked(self.ahead, marked[:, :-1])]
        turned = _stacked(self.behind, reverse_rows(marked, lengths)[:, :-1])
        backward = [reverse_rows(layer[:, 1:].contiguous(), lengths - 2) for layer in turned]
        return torch.stack([torch.cat(pair, -1) for pair in zip([words, *forward], [words, *backward], strict=True)])


def number_sentences(sentences: Sequence[Sequence[str]]) -> tuple[list[str], list[np.ndarray]]:
    """The distinct words, sentence marks first, and each sentence as their numbers between the two marks."""
    numbers = {SENTENCE_START: 0, SENTENCE_END: 1}
    rows = [
        np.array([0, *(numbers.setdefault(word, len(numbers)) for word in sentence), 1], dtype=np.int32)
        for sentence in sentences
    ]
    return list(numbers), rows


def pad_sentences(rows: Sequence[np.ndarray], device: torch.device) -> tuple[Tensor, Tensor]:
    """Word numbers [B, T] and lengths [B]."""
    lengths = np.array([len(row) for row in rows])
    numbers = np.zeros((len(rows), lengths.max()), dtype=np.int64)
    numbers[np.arange(numbers.shape[1]) < lengths[:, None]] = np.concatenate(rows)
    return torch.from_numpy(numbers).to(device), torch.from_numpy(lengths).to(device)
