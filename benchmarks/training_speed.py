"""Training the competition network, beside the same network written the usual way: python benchmarks/training_speed.py

Both take the same 320 reviews' lengths, with random vectors, in one process on all cores. The usual way has a packed
`nn.LSTM`, random batches, and a decoder loop that projects the states anew at each step.
"""

import time
from collections.abc import Callable

import numpy as np
import torch
from common import TRAIN, read_corpus
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from aspectkit.features.labels._statistics import one_hot
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._batching import length_batches
from aspectkit.pipeline.models._cost import network_operations
from aspectkit.pipeline.nn._batch import Batch
from aspectkit.pipeline.nn._losses import PrAucLoss
from aspectkit.pipeline.nn._network import Network
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.runtime._sizing import sized
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.training._estimate import matmul_rate

WIDTH, ASPECTS, CLASSES, BATCHES = 292, 20, 4, 20


class Usual(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        network, small, label = config.network, config.decoder.attention_width, config.decoder.label_width
        width = 2 * network.hidden
        self.projection, self.dropout = nn.Linear(WIDTH, network.projection), nn.Dropout(network.dropout)
        self.lstm = nn.LSTM(network.projection, network.hidden, 2, True, True, network.dropout, True)
        self.decoder = nn.LSTM(label + width, width, 2, batch_first=True, dropout=network.dropout)
        self.keys, self.queries, self.vectors, self.outputs = (
            nn.ModuleList(nn.Linear(*shape) for _ in range(ASPECTS))
            for shape in ((width, small), (width, small), (small, 1), (2 * width, CLASSES))
        )
        self.labels, self.gate = nn.Parameter(torch.randn(ASPECTS, CLASSES, label)), nn.Linear(2 * label, label)
        self.criterion = PrAucLoss(ASPECTS, CLASSES, config.loss)

    def loss(self, batch: Batch) -> Tensor:
        packed = pack_padded_sequence(self.projection(self.dropout(batch.vectors)), batch.lengths, True, False)
        states = self.dropout(pad_packed_sequence(self.lstm(packed)[0], True)[0])
        padding = torch.arange(states.shape[1]) >= batch.lengths[:, None]
        output, fed, memory, results = states.mean(1), torch.zeros(len(states), self.labels.shape[-1]), None, []
        for step in range(ASPECTS):
            energies = self.vectors[step]((self.keys[step](states) + self.queries[step](output)[:, None]).tanh())
            context = (energies.masked_fill(padding[..., None], -1e9).softmax(1) * states).sum(1)
            output, memory = self.decoder(torch.cat([fed, context], -1)[:, None], memory)
            output = self.dropout(output[:, 0])
            results.append(self.outputs[step](torch.cat([output, context], -1)).log_softmax(-1))
            chosen, expected = self.labels[step][results[-1].argmax(-1)], results[-1].exp() @ self.labels[step]
            fed = chosen + self.gate(torch.cat([chosen, expected], -1)).sigmoid() * (expected - chosen)
        return self.criterion(torch.stack(results, 1), batch.targets)


def speed(network: nn.Module, batches: list[np.ndarray], make: Callable[[np.ndarray], Batch]) -> tuple[float, float]:
    """Reviews and words a second, in the second of two passes."""
    optimiser, made = torch.optim.Adam(network.parameters(), fused=True), [make(rows) for rows in batches]
    for _ in range(2):
        began = time.perf_counter()
        for batch in made:
            optimiser.zero_grad()
            network.loss(batch).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
    seconds = time.perf_counter() - began
    return sum(map(len, batches)) / seconds, sum(int(batch.lengths.sum()) for batch in made) / seconds


def main() -> None:
    corpus, rng = read_corpus(TRAIN), np.random.default_rng(0)
    config = sized(make_plan("competition", {"device": "cpu"}).config, len(corpus), corpus.texts)
    lengths = np.array([len(document.words) for document in Segmenter("jieba").segment_all(corpus.texts)])
    targets, size = torch.from_numpy(one_hot(corpus.labels, CLASSES)), config.training.batch
    bucketed = length_batches(lengths, size, size * 600, rng)[:BATCHES]
    shuffled = np.array_split(rng.permutation(np.concatenate(bucketed)), BATCHES)

    def make(rows: np.ndarray) -> Batch:
        return Batch(torch.randn(len(rows), lengths[rows].max(), WIDTH), torch.from_numpy(lengths[rows]), targets[rows])

    usual, _ = speed(Usual(config), shuffled, make)
    tune_memory()
    torch.set_flush_denormal(True)
    ours, words = speed(Network(config, WIDTH, range(ASPECTS), CLASSES), bucketed, make)
    rate = matmul_rate()
    share = 3 * network_operations(config, WIDTH, ASPECTS) * words / rate
    print(f"Reviews a second: {ours:.1f} against {usual:.1f}, {ours / usual:.2f}x")
    print(f"Ours runs at {share:.0%} of the matrix-multiply rate, {rate / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
