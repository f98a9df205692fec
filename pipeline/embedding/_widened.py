"""Word vectors widened with what a sentence encoder makes of each word."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.encoders._encoder import Encoder

_ADDED_WORDS = 10_000
_CHINESE_WORD = re.compile("[\u3400-\u9fff]+")
_ENGLISH_WORD = re.compile("[a-z]{3,}")


def common_words(encoder: Encoder, chinese: bool) -> list[str]:
    """Words of the encoder's own vocabulary, which lists the commonest first."""
    numbers = encoder.tokenizer.get_vocab()
    pieces = sorted(numbers, key=numbers.__getitem__)
    if chinese:
        return [piece for piece in pieces if _CHINESE_WORD.fullmatch(piece)][:_ADDED_WORDS]
    # SentencePiece marks the pieces that start a word, and WordPiece those that do not.
    starts = [piece[1:] for piece in pieces if piece.startswith("▁")] or pieces
    return [piece for piece in starts if _ENGLISH_WORD.fullmatch(piece)][:_ADDED_WORDS]


def widened(vectors: WordVectors, added: Sequence[str], encoder: Encoder, width: int, cache: Path) -> WordVectors:
    """Skip-gram vectors with `width` principal components of the encoder's beside them, and with the `added` words.

    A network that reads these knows which words are alike, even those that the reviews seldom or never use.
    """
    words = tuple(dict.fromkeys([*vectors.words, *added]))
    meanings = encoder.encode(words, cache, "Encoder, words")
    known = meanings[: len(vectors.words)]
    centre = known.mean(0)
    axes = np.linalg.svd(known - centre, full_matrices=False)[2][:width]
    components = np.zeros((len(words), width), dtype=np.float32)
    components[1:, : len(axes)] = (meanings[1:] - centre) @ axes.T  # <unk> stays at the centre
    return WordVectors(words, np.concatenate([vectors.lookup(words), components], axis=1))
