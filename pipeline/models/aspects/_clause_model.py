"""A trained clause network with its word vectors: what `fast` and a student predict with. It needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from aspectkit.errors import InputError
from aspectkit.features.text._matching import Matcher
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._clauses import clause_batches, without_repeats
from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.nn._clause_scores import Weights, clause_scores
from aspectkit.pipeline.settings._config import Config

if TYPE_CHECKING:
    from aspectkit.pipeline.nn._clause_network import ClauseNetwork

WEIGHTS = "clauses.safetensors"


def word_cutter(config: Config, segmenter: Segmenter, words: WordVectors) -> Segmenter | Matcher:
    return Matcher(words.words) if config.folds.matches_words else segmenter


@dataclass(frozen=True)
class ClauseModel:
    config: Config
    segmenter: Segmenter
    words: WordVectors
    weights: Weights

    @classmethod
    def of(cls, config: Config, segmenter: Segmenter, words: WordVectors, network: "ClauseNetwork") -> "ClauseModel":
        weights = {name: tensor.cpu().numpy() for name, tensor in network.weights().items()}
        weights.pop("character_shifts")  # which have gone into the `words`
        return cls(config, segmenter, words, weights)

    @classmethod
    def load(cls, folder: Path, config: Config, segmenter: Segmenter) -> "ClauseModel":
        try:
            weights = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder / WEIGHTS}: missing or damaged ({error}).") from None
        return cls(config, segmenter, WordVectors.load(folder), weights)

    def save(self, folder: Path) -> None:
        self.words.save(folder)
        (folder / WEIGHTS).write_bytes(save(dict(self.weights)))

    @cached_property
    def _cutter(self) -> Segmenter | Matcher:
        return word_cutter(self.config, self.segmenter, self.words)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        settings = self.config.folds
        texts = list(map(without_repeats, texts)) if settings.counts_repeats else texts
        batches = clause_batches(texts, self._cutter, self.words)
        return np.concatenate([clause_scores(self.weights, settings, batch) for batch in batches])
