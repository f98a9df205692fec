"""Windows of word pieces read by an encoder that is being fine-tuned, in passes that fit in memory."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from aspectkit.features.text._windows import Window

PIECES_AT_ONCE = 1536  # a base encoder keeps about a gigabyte of activations for this many
_SHORTEST_IN_A_PASS = 0.7  # of the longest window


def _passes(lengths: Sequence[int]) -> list[list[int]]:
    """Window numbers, in groups that fit in memory and need little padding."""
    passes: list[list[int]] = []
    longest = 0
    for window in sorted(range(len(lengths)), key=lambda window: -lengths[window]):
        alike = lengths[window] >= _SHORTEST_IN_A_PASS * longest
        if not (passes and alike and (len(passes[-1]) + 1) * longest <= PIECES_AT_ONCE):
            passes.append([])
            longest = lengths[window]
        passes[-1].append(window)
    return passes


def _read(encoder: Any, windows: Sequence[np.ndarray]) -> Tensor:
    rows = [torch.from_numpy(window) for window in windows]
    real = pad_sequence([torch.ones(len(row), dtype=torch.long) for row in rows], True).to(encoder.device)
    if rows[0].ndim == 2:
        inputs = {"inputs_embeds": pad_sequence(rows, True).to(encoder.device, torch.float32)}
    else:
        inputs = {"input_ids": pad_sequence(rows, True, encoder.config.pad_token_id or 0).to(encoder.device).long()}
    return encoder(**inputs, attention_mask=real).last_hidden_state.float()


def window_states(encoder: Any, windows: Sequence[np.ndarray]) -> list[Tensor]:
    """[pieces, width] for each window of ids or states. A batch too large to keep is read again for its gradient."""
    lengths = [len(window) for window in windows]
    read = partial(_read, encoder)
    if torch.is_grad_enabled() and sum(lengths) > PIECES_AT_ONCE:
        read = partial(checkpoint, read, use_reentrant=False)
    by_window = {}
    for numbers in _passes(lengths):
        for number, row in zip(numbers, read([windows[number] for number in numbers]), strict=True):
            by_window[number] = row[: lengths[number]]
    return [by_window[number] for number in range(len(windows))]


def pool_windows(encoder: Any, windows: Sequence[Window], words: int) -> Tensor:
    """[words, width]: the states, averaged by `Window.words`."""
    total = torch.zeros(words, encoder.config.hidden_size, device=encoder.device)
    if not windows:
        return total
    states = torch.cat(window_states(encoder, [window.pieces for window in windows]))
    owners = torch.from_numpy(np.concatenate([window.words for window in windows])).to(encoder.device).long()
    real = owners >= 0
    counts = torch.bincount(owners[real], minlength=words).clamp(min=1)
    return total.index_add(0, owners[real], states[real]) / counts[:, None]
