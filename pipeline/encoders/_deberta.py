"""A quicker attention for DeBERTa on short texts. Importing this needs the bert extra.

Each of its layers projects 512 relative positions and scores every piece against all of them. A text of 20 pieces has
only 39 such positions, so the others can be left out, and the result is the same.
"""

import copy
from typing import Any

from torch import Tensor, nn
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention


class _NearAttention(DisentangledSelfAttention):
    def disentangled_attention_bias(
        self, query: Tensor, key: Tensor, distances: Tensor, positions: Tensor, scale: int
    ) -> Any:
        middle = self.pos_ebd_size
        span = min(query.shape[-2], middle)
        near = copy.copy(self)  # other threads read other lengths with this layer
        near.pos_ebd_size = span
        near_positions = positions[middle - span : middle + span]
        return DisentangledSelfAttention.disentangled_attention_bias(near, query, key, distances, near_positions, scale)


def skip_far_positions(model: nn.Module) -> None:
    """Any other kind of encoder is left as it is."""
    for layer in model.modules():
        if type(layer) is DisentangledSelfAttention:
            layer.__class__ = _NearAttention  # not a wrapper, so that the weights keep their names
