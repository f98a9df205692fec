"""The reader's network as ONNX files, which `reader/_exported.py` runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from aspectkit.features.text._text import normalise
from aspectkit.pipeline.encoders._adapters import merged
from aspectkit.pipeline.encoders._halves import lower_half, upper_half
from aspectkit.pipeline.models.onnx._exported import RECORD, TOKENIZER, encoder_file, network_file
from aspectkit.pipeline.models.onnx._writing import traced, write_encoder
from aspectkit.pipeline.reader._exported import ExportedNetwork
from aspectkit.pipeline.reader._head import Head
from aspectkit.pipeline.reader._model import ReaderModel
from aspectkit.pipeline.reader._network import ADAPTED_LAYERS, TorchNetwork
from aspectkit.pipeline.reader._reading import LAYERS, WIDTH, tokenize
from aspectkit.support._storage import digest, write_record


class _PieceVectors(nn.Module):
    def __init__(self, network: TorchNetwork) -> None:
        super().__init__()
        self.lower = lower_half(network.encoder.model, ADAPTED_LAYERS)
        self.top = merged(network.top, upper_half(network.encoder.model, ADAPTED_LAYERS))
        self.projection = network.projection

    def forward(self, pieces: Tensor) -> Tensor:
        frozen = self.lower(pieces).last_hidden_state
        return self.projection(self.top(inputs_embeds=frozen).last_hidden_state, frozen).flatten(2)


class _Unpadded(nn.Module):
    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, pieces: Tensor, queries: Tensor, matches: Tensor) -> tuple[Tensor, Tensor]:
        masks = [torch.ones(part.shape[:2], dtype=torch.bool) for part in (pieces, matches)]
        return self.head(pieces, queries, matches, *masks)


def write_reader(model: ReaderModel, folder: Path, texts: Sequence[str], int8: bool) -> ReaderModel:
    """Returns the exported model. The `texts` show int8 the encoder's large channels."""
    network = model.network
    assert isinstance(network, TorchNetwork)
    write_record(folder / RECORD, "onnx", {"fingerprint": digest(network.fingerprint, "onnx", int8)})
    network.tokenizer.save(str(folder / TOKENIZER))
    encodings = tokenize(network.tokenizer, [normalise(text) for text in texts]) if int8 else []
    write_encoder(_PieceVectors(network), encoder_file(folder, 0), [ids[None].astype(np.int64) for ids, _ in encodings])
    example = {
        "pieces": torch.zeros(3, 7, LAYERS, WIDTH),
        "queries": torch.from_numpy(model.queries[None]),
        "matches": torch.zeros(3, len(model.queries), 7, 2),
    }
    free = {"pieces": [0, 1], "queries": [], "matches": [0, 2]}
    onnx.save(traced(_Unpadded(network.head), example, free), network_file(folder, 0))
    exported = replace(model, network=ExportedNetwork(folder))
    exported.save(folder)
    return exported
