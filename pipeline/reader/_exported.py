"""The reader's network on ONNX Runtime. Nothing here imports torch."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectkit.pipeline.models.onnx import _exported as onnx
from aspectkit.support._storage import read_record


class ExportedNetwork:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.fingerprint: str = read_record(folder / onnx.RECORD, "onnx")["fingerprint"]
        self.tokenizer = onnx.open_tokenizer(folder)
        self._encoder = onnx.open_session(onnx.encoder_file(folder, 0))
        self._head = onnx.open_session(onnx.network_file(folder, 0))

    def piece_vectors(self, passages: Sequence[np.ndarray]) -> list[np.ndarray]:
        return onnx.on_all_cores(lambda ids: onnx.read_window(self._encoder, ids)[0].astype(np.float16), passages)

    def verdicts(self, pieces: np.ndarray, queries: np.ndarray, matches: np.ndarray) -> Sequence[np.ndarray]:
        return self._head.run(None, {"pieces": pieces, "queries": queries, "matches": matches})

    def save(self, folder: Path) -> None:
        if folder != self.folder:
            shutil.copytree(self.folder, folder, dirs_exist_ok=True)
