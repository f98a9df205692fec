"""A frozen biLM as a source of word vectors."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aspectkit.elmo._bilm import BiLM, FrozenLstms, number_sentences, pad_sentences
from aspectkit.errors import InputError
from aspectkit.features.text._text import Document
from aspectkit.features.vectors._batching import length_batches
from aspectkit.support._storage import digest
from aspectkit.support._threads import one_core_each

_ROWS, _WORDS, _CNN_WORDS = 128, 4096, 256  # one core's batch: sentences and words for the LSTMs, and words for the CNN


def layer_mix(mix: Sequence[float] | None, layers: int) -> torch.Tensor:
    weights = torch.tensor(mix or [1.0] * layers, dtype=torch.float32)
    if len(weights) != layers or weights.sum() <= 0:
        raise InputError(f"elmo.mix needs {layers} weights, one a layer, with a sum above 0.")
    return weights / weights.sum()


class Elmo:
    """Each sentence is read alone from a zero state. Each layer is normalised, and the layers are mixed by `mix`."""

    name = "ELMo"

    def __init__(self, model: BiLM, mix: Sequence[float] | None, device: torch.device) -> None:
        self.model, self.device = model.eval().to(device), device
        self.mix = layer_mix(mix, model.options.layers + 1).to(device)
        self.width = 2 * model.options.width
        # The more words at once, the fewer of them are new to the CNN, which at the published sizes is dear.
        self.words_at_once = 250_000 if model.options.projected else 20_000

    @cached_property
    def fingerprint(self) -> str:
        weights = (tensor.cpu().numpy() for tensor in self.model.state_dict().values())
        return digest(asdict(self.model.options), self.mix.tolist(), *weights)

    @cached_property
    def _lstms(self) -> FrozenLstms:
        return FrozenLstms(self.model)

    def _each_batch(self, sentences: Sequence[Sequence[str]], use: Callable[[np.ndarray, Tensor], None]) -> None:
        """`use` gets sentence numbers with their layers [layers, B, T, width]. The CNN sees each distinct word once."""
        (words, rows), lstms, device = number_sentences(sentences), self._lstms, self.device
        ids = self.model.spellings(words).to(device)
        order = torch.tensor([len(word.encode("utf-8", "ignore")) for word in words], device=device).argsort(
            stable=True
        )
        parts = one_core_each(torch.inference_mode()(self.model.characters), ids[order].split(_CNN_WORDS), device)
        table = torch.cat(parts)[order.argsort()]

        @torch.inference_mode()
        def read(batch: np.ndarray) -> None:
            numbers, lengths = pad_sentences([rows[index] for index in batch], device)
            use(batch, lstms(table[numbers], lengths))

        one_core_each(read, length_batches(np.array([len(row) for row in rows]), _ROWS, _WORDS)[::-1], device)

    def layers(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each sentence, the unmixed layers [layers, words, width], as AllenNLP gives them."""
        found: dict[int, np.ndarray] = {}

        def keep(batch: np.ndarray, layers: Tensor) -> None:
            found.update({n: layers[:, row, : len(sentences[n])].cpu().numpy() for row, n in enumerate(batch)})

        self._each_batch(sentences, keep)
        return [found[index] for index in range(len(sentences))]

    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        sentences = [sentence for document in documents for sentence in document.sentences()]
        starts = np.cumsum([0, *map(len, sentences)])
        vectors = np.empty((starts[-1], self.width), dtype=np.float16)

        def keep(batch: np.ndarray, layers: Tensor) -> None:
            mixed = torch.tensordot(self.mix, functional.layer_norm(layers, (self.width,)), 1).half().cpu().numpy()
            for row, index in zip(mixed, batch, strict=True):
                vectors[starts[index] : starts[index + 1]] = row[: len(sentences[index])]

        self._each_batch(sentences, keep)
        return np.split(vectors, np.cumsum([len(document.words) for document in documents])[:-1])
