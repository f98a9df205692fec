"""A pretrained sentence encoder: one vector for a clause, or for a word on its own."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from aspectkit.features.vectors._word_vectors import WordVectors
from aspectkit.pipeline.nn._transformer import Transformer
from aspectkit.support._console import progress
from aspectkit.support._hub import local_files_only
from aspectkit.support._storage import FORMATS, digest, read_arrays, write_arrays
from aspectkit.support._threads import one_core_each

_MOST_PIECES = 96
_PIECES_IN_A_BATCH = 384
_TEXTS_IN_A_FILE = 2000
_ADDED_WORDS = 10_000
_CHINESE_WORD = re.compile("[\u3400-\u9fff]+")
_ENGLISH_WORD = re.compile("[a-z]{3,}")


class SentenceEncoder(Transformer):
    """The mean of an encoder's last states. What it has read is kept under `cache`."""

    def __init__(self, source: str, device: torch.device, cache: Path) -> None:
        local_files_only(source, "vectors.encoder")  # so that a refusal names this setting
        super().__init__(source, None, _MOST_PIECES, int8=True, device=device)
        self.folder = cache / f"sentences-{digest(FORMATS['vector-cache'], self.fingerprint)}"

    def encode(self, texts: Sequence[str], title: str) -> np.ndarray:
        """[texts, width], each of length 1."""
        order = np.argsort([len(text) for text in texts], kind="stable")
        vectors = np.zeros((len(texts), self.width), dtype=np.float32)
        with progress(title, sum(map(len, texts))) as report:
            done = 0
            for start in range(0, len(texts), _TEXTS_IN_A_FILE):
                rows = order[start : start + _TEXTS_IN_A_FILE]
                part = [texts[row] for row in rows]
                file = self.folder / f"{digest(part)}.npz"
                if not file.is_file():
                    write_arrays(file, vectors=self._encode_part(part))
                vectors[rows] = read_arrays(file)["vectors"]
                done += sum(map(len, part))
                report(done)
        return unit(vectors)

    def _encode_part(self, texts: list[str]) -> np.ndarray:
        """A batch holds texts of one length, so nothing is padded."""
        pieces = self.tokenizer(texts, truncation=True, max_length=self.window)["input_ids"]
        by_length = defaultdict(list)
        for row, numbers in enumerate(pieces):
            by_length[len(numbers)].append(row)
        batches = []
        for length, rows in by_length.items():
            size = _PIECES_IN_A_BATCH // length
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        model = self._frozen
        vectors = np.zeros((len(texts), self.width), dtype=np.float16)

        @torch.inference_mode()
        def read(rows: list[int]) -> None:
            numbers = torch.tensor([pieces[row] for row in rows], device=self.device)
            vectors[rows] = model(input_ids=numbers).last_hidden_state.mean(1).cpu().numpy()

        one_core_each(read, batches, self.device)
        return vectors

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
