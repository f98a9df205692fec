"""A frozen biLM as a source of word vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aspectkit.elmo._bilm import BiLM, number_sentences, pad_sentences
from aspectkit.elmo._characters import character_ids
from aspectkit.errors import InputError
from aspectkit.features._batching import length_batches
from aspectkit.features._storage import digest
from aspectkit.features._text import Document

_ROWS, _WORDS = 128, 4096


class Elmo:
    """Each sentence is read alone from a zero state. Each layer is normalised, and the layers are mixed by `mix`."""

    name = "ELMo"

    def __init__(self, model: BiLM, mix: Sequence[float] | None, device: torch.device) -> None:
        layers = model.options.layers + 1
        weights = torch.tensor(mix or [1.0] * layers, dtype=torch.float32)
        if len(weights) != layers or weights.sum() <= 0:
            raise InputError(f"elmo.mix needs {layers} weights, one a layer, with a sum above 0.")
        self.model, self.device = model.eval().to(device), device
        self.mix = (weights / weights.sum()).to(device)
        self.width = 2 * model.options.width

    @cached_property
    def fingerprint(self) -> str:
        weights = (tensor.cpu().numpy() for tensor in self.model.state_dict().values())
        return digest(asdict(self.model.options), self.mix.tolist(), *weights)

    @torch.inference_mode()
    def _batches(self, sentences: Sequence[Sequence[str]]) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Sentence numbers with their layers [layers, B, T, width]. The character CNN sees each distinct word once."""
        words, rows = number_sentences(sentences)
        table = self.model.characters(character_ids(words).to(self.device))
        for batch in length_batches(np.array([len(row) for row in rows]), _ROWS, _WORDS):
            numbers, lengths = pad_sentences([rows[index] for index in batch], self.device)
            yield batch, self.model(table[numbers], lengths)[:, :, 1:]

    def layers(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each sentence, the unmixed layers [layers, words, width], as AllenNLP gives them."""
        found = {
            index: layers[:, row, : len(sentences[index])].cpu().numpy()
            for batch, layers in self._batches(sentences)
            for row, index in enumerate(batch)
        }
        return [found[index] for index in range(len(sentences))]

    @torch.inference_mode()
    def embed(self, documents: Sequence[Document]) -> list[np.ndarray]:
        sentences = [sentence for document in documents for sentence in document.sentences()]
        starts = np.cumsum([0, *map(len, sentences)])
        vectors = np.empty((starts[-1], self.width), dtype=np.float16)
        for batch, layers in self._batches(sentences):
            mixed = torch.tensordot(self.mix, functional.layer_norm(layers, (self.width,)), 1).half().cpu().numpy()
            for row, index in zip(mixed, batch, strict=True):
                vectors[starts[index] : starts[index + 1]] = row[: len(sentences[index])]
        return np.split(vectors, np.cumsum([len(document.words) for document in documents])[:-1])
