"""A review as windows of word pieces, for an encoder that reads only so many at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from aspectkit.features.text._text import Document

_WORD_MARK = "▁"  # SentencePiece puts it before a text


@dataclass(frozen=True)
class Window:
    """Word-piece ids, and for each the number of its word in the review (-1 for a special piece)."""

    pieces: np.ndarray
    words: np.ndarray


def _split(
    pieces: np.ndarray, offsets: np.ndarray, document: Document, tokenizer: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Pieces, and where each ends. One that spans several words gives way to the pieces of each of its parts."""
    starts = np.array([start for start, _ in document.offsets()])
    split = []
    for piece, (start, end) in zip(pieces.tolist(), offsets.tolist(), strict=True):
        start = end - len(document.text[start:end].lstrip())
        inside = starts[np.searchsorted(starts, start, side="right") : np.searchsorted(starts, end)].tolist()
        if not inside:
            split.append((piece, end))
            continue
        for first, last in pairwise([start, *inside, end]):
            part = tokenizer.encode(document.text[first:last], add_special_tokens=False)
            split += [(new, last) for new, token in zip(part.ids, part.tokens, strict=True) if token != _WORD_MARK]
    return np.array(split, dtype=np.int32).reshape(-1, 2).T  # type: ignore[return-value]


def cut_windows(document: Document, tokenizer: Any, size: int, split_pieces: bool) -> list[Window]:
    """Whole sentences, as many as fit. Only a sentence longer than a window is cut.

    `tokenizer` is a `tokenizers.Tokenizer` that neither pads nor truncates.
    """
    encoding = tokenizer.encode(document.text)
    ids = np.array(encoding.ids, dtype=np.int32)
    body = np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
    if not document.words or not len(body):
        return []
    opening, closing = ids[: body[0]], ids[body[-1] + 1 :]
    starts = [start for start, _ in document.offsets()]
    offsets = np.array(encoding.offsets)[body]
    pieces, ends = _split(ids[body], offsets, document, tokenizer) if split_pieces else (ids[body], offsets[:, 1])
    owners = (np.searchsorted(starts, ends, side="left") - 1).clip(0).astype(np.int32)
    breaks = np.searchsorted(owners, document.bounds)
    windows, start = [], 0
    while start < len(pieces):
        end = int(breaks[np.searchsorted(breaks, start + size, side="right") - 1])
        end = end if end > start else min(start + size, len(pieces))
        words = np.pad(owners[start:end], (len(opening), len(closing)), constant_values=-1)
        windows.append(Window(np.concatenate([opening, pieces[start:end], closing]), words))
        start = end
    return windows


def word_means(windows: Sequence[Window], states: Sequence[np.ndarray], words: int, width: int) -> np.ndarray:
    """[words, width] for one review, from each window's `states` [pieces, width]. A word without pieces is zero."""
    total = np.zeros((words, width), dtype=np.float32)
    counts = np.zeros((words, 1), dtype=np.float32)
    for window, rows in zip(windows, states, strict=True):
        real = window.words >= 0
        owners, starts, pieces = np.unique(window.words[real], return_index=True, return_counts=True)
        total[owners] += np.add.reduceat(rows[real], starts)
        counts[owners, 0] += pieces
    return total / counts.clip(1)


def piece_windows(document: Document, tokenizer: Any, size: int) -> list[np.ndarray]:
    """The windows' piece ids alone. An empty review has one window, of the special pieces."""
    pieces = [window.pieces for window in cut_windows(document, tokenizer, size, split_pieces=False)]
    return pieces or [np.array(tokenizer.encode("").ids or [0], dtype=np.int32)]
