"""Word vectors from an encoder that is fine-tuned with its network."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from aspectkit.features.text._windows import Window

_PIECES_WITH_GRADIENTS = 4096  # at once; a base-size encoder keeps 0.4 MB for each


def _states(model: Any, pieces: Tensor, mask: Tensor) -> Tensor:
    """[windows, pieces, width]. In training, a large batch is read in parts, each read again for its gradients."""

    def read(pieces: Tensor, mask: Tensor) -> Tensor:
        return model(input_ids=pieces, attention_mask=mask).last_hidden_state

    if not torch.is_grad_enabled() or pieces.numel() <= _PIECES_WITH_GRADIENTS:
        return read(pieces, mask)
    size = max(_PIECES_WITH_GRADIENTS // pieces.shape[1], 1)
    parts = zip(pieces.split(size), mask.split(size), strict=True)
    return torch.cat([checkpoint(read, *part, use_reentrant=False) for part in parts])


def pool_windows(model: Any, windows: Sequence[Window], words: int, device: torch.device) -> Tensor:
    """Run the encoder and average its states by `Window.words`, giving [words, width]."""

    def padded(rows: list[np.ndarray], value: int) -> Tensor:
        return nn.utils.rnn.pad_sequence([torch.from_numpy(row) for row in rows], True, value).to(device).long()

    total = torch.zeros(words, model.config.hidden_size, device=device)
    if not windows:
        return total
    owners = padded([window.words for window in windows], -2)
    pieces = padded([window.pieces for window in windows], model.config.pad_token_id or 0)
    states = _states(model, pieces, (owners > -2).long())
    real = owners >= 0
    counts = torch.bincount(owners[real], minlength=words).clamp(min=1)
    return total.index_add(0, owners[real], states[real].float()) / counts[:, None]
