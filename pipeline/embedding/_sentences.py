"""A pretrained sentence encoder: one vector for a clause, or for a word on its own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.embedding._cached import CachedReader

_ADDED_WORDS = 10_000
_CHINESE_WORD = re.compile("[\u3400-\u9fff]+")
_ENGLISH_WORD = re.compile("[a-z]{3,}")


class SentenceEncoder(CachedReader):
    """The mean of an encoder's last states."""

    setting = "vectors.encoder"
    cache_name = "sentences"

    def encode(self, texts: Sequence[str], title: str) -> np.ndarray:
        """[texts, width], each of length 1."""
        return unit(self._read(texts, [len(text) for text in texts], self.width, title))

    def _tokenise(self, items: list[str]) -> Mapping[str, list[list[int]]]:
        return {"input_ids": self.tokenizer(items, truncation=True, max_length=self.window)["input_ids"]}

    def _vectors(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        means: Tensor = model(**inputs).last_hidden_state.mean(1)
        return means

    def common_words(self, chinese: bool) -> list[str]:
        """Words of the encoder's own vocabulary, which lists the commonest first."""
        numbers = self.tokenizer.get_vocab()
        pieces = sorted(numbers, key=numbers.__getitem__)
        if chinese:
            return [piece for piece in pieces if _CHINESE_WORD.fullmatch(piece)][:_ADDED_WORDS]
        # SentencePiece marks the pieces that start a word, and WordPiece those that do not.
        starts = [piece[1:] for piece in pieces if piece.startswith("▁")] or pieces
        return [piece for piece in starts if _ENGLISH_WORD.fullmatch(piece)][:_ADDED_WORDS]


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)


def widened(vectors: WordVectors, added: Sequence[str], encoder: SentenceEncoder, width: int) -> WordVectors:
    """Skip-gram vectors with `width` principal components of the encoder's beside them, and with the `added` words.

    A network that reads these knows which words are alike, even those that the reviews seldom or never use.
    """
    words = tuple(dict.fromkeys([*vectors.words, *added]))
    meanings = encoder.encode(words, "Encoder, words")
    known = meanings[: len(vectors.words)]
    centre = known.mean(0)
    axes = np.linalg.svd(known - centre, full_matrices=False)[2][:width]
    components = np.zeros((len(words), width), dtype=np.float32)
    components[1:, : len(axes)] = (meanings[1:] - centre) @ axes.T  # <unk> stays at the centre
    return WordVectors(words, np.concatenate([vectors.lookup(words), components], axis=1))
