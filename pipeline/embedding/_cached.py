"""A pretrained model that reads many short texts, and keeps what it has read."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from aspectkit.pipeline.nn._transformer import Transformer
from aspectkit.support._console import progress
from aspectkit.support._hub import local_files_only
from aspectkit.support._storage import FORMATS, digest, read_arrays, write_arrays
from aspectkit.support._threads import one_core_each

_MOST_PIECES = 96
_PIECES_IN_A_BATCH = 384
_TEXTS_IN_A_FILE = 2000


class CachedReader(Transformer):
    """It gives a vector for each item, and keeps them under `cache`. `setting` is the one that names its `source`."""

    setting: ClassVar[str]
    cache_name: ClassVar[str]

    def __init__(self, source: str, device: torch.device, cache: Path) -> None:
        local_files_only(source, self.setting)  # so that a refusal names this setting
        super().__init__(source, None, _MOST_PIECES, int8=True, device=device)
        self.folder = cache / f"{self.cache_name}-{digest(FORMATS['vector-cache'], self.fingerprint)}"

    def _tokenise(self, items: list[Any]) -> Mapping[str, list[list[int]]]:
        raise NotImplementedError

    def _vectors(self, model: Any, inputs: dict[str, Tensor]) -> Tensor:
        raise NotImplementedError

    def _read(self, items: Sequence[Any], sizes: Sequence[int], width: int, title: str) -> np.ndarray:
        """[items, width]. `sizes` are their lengths in characters."""
        order = np.argsort(sizes, kind="stable")
        vectors = np.zeros((len(items), width), dtype=np.float32)
        with progress(title, sum(sizes)) as report:
            done = 0
            for start in range(0, len(items), _TEXTS_IN_A_FILE):
                rows = order[start : start + _TEXTS_IN_A_FILE]
                part = [items[row] for row in rows]
                file = self.folder / f"{digest(part)}.npz"
                if not file.is_file():
                    write_arrays(file, vectors=self._read_part(part, width))
                vectors[rows] = read_arrays(file)["vectors"]
                done += sum(sizes[row] for row in rows)
                report(done)
        return vectors

    def _read_part(self, items: list[Any], width: int) -> np.ndarray:
        """A batch holds items of one length, so nothing is padded."""
        inputs = self._tokenise(items)
        by_length = defaultdict(list)
        for row, numbers in enumerate(inputs["input_ids"]):
            by_length[len(numbers)].append(row)
        batches = []
        for length, rows in by_length.items():
            size = _PIECES_IN_A_BATCH // length
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        model = self._frozen
        vectors = np.zeros((len(items), width), dtype=np.float16)

        @torch.inference_mode()
        def read(rows: list[int]) -> None:
            batch = {name: torch.tensor([every[row] for row in rows]).to(self.device) for name, every in inputs.items()}
            vectors[rows] = self._vectors(model, batch).cpu().numpy()

        one_core_each(read, batches, self.device)
        return vectors
