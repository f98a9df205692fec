"""A review as windows of word pieces, for an encoder that reads only so many at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectkit.features.text._text import Document


@dataclass(frozen=True)
class Window:
    """Word-piece ids, and for each the number of its word in the review (-1 for a special piece)."""

    pieces: np.ndarray
    words: np.ndarray


def cut_windows(document: Document, tokenizer: Any, size: int) -> list[Window]:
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
    owners = (np.searchsorted(starts, np.array(encoding.offsets)[body, 1], side="left") - 1).clip(0).astype(np.int32)
    breaks = np.searchsorted(owners, document.bounds)
    windows, start = [], 0
    while start < len(body):
        end = int(breaks[np.searchsorted(breaks, start + size, side="right") - 1])
        end = end if end > start else min(start + size, len(body))
        words = np.pad(owners[start:end], (len(opening), len(closing)), constant_values=-1)
        windows.append(Window(np.concatenate([opening, ids[body[start:end]], closing]), words))
        start = end
    return windows
