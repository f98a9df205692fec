"""The reader for one description, as a model that predicts, gives evidence and is saved. It imports no torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from aspectkit.features.labels._description import Description, read_description, write_description
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.reader._cues import Cues
from aspectkit.pipeline.reader._reading import Network, Reading, in_parts, read
from aspectkit.pipeline.reader._tuning import Features
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._storage import read_arrays, read_json, write_arrays, write_json

DESCRIPTION = "aspects.toml"
_CUES = "cues.json"
_ARRAYS = "queries.npz"


@dataclass(frozen=True)
class ReaderModel:
    """`correction` is what a user's labels have taught it, as `fit_correction` gives it."""

    config: Config
    segmenter: Segmenter
    network: Network
    description: Description
    aspects: Sequence[Cues]
    queries: np.ndarray
    correction: np.ndarray | None = None
    _last_evidence: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    multilingual = True

    def read(self, texts: Sequence[str], cache: Path | None) -> Reading:
        return read(self.network, self.aspects, self.queries, texts, cache)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """It keeps these texts' evidence, which would otherwise take a second reading."""
        self._last_evidence.clear()
        scores = []
        for part in in_parts(texts):
            reading = self.read(part, cache)
            self._last_evidence.update(zip(part, reading.evidence(), strict=True))
            if self.correction is None:
                scores.append(reading.pooled())
            else:
                scores.append(Features.of(reading).probabilities(self.correction))
        return np.concatenate(scores)

    def evidence(self, texts: Sequence[str], labels: np.ndarray, cache: Path | None) -> np.ndarray:
        """A row of (text, aspect, start, end) for each label that mentions its aspect."""
        spans = self._last_evidence.copy()
        cells = np.argwhere(labels != ABSENT)
        unread = [text for text in dict.fromkeys(texts[row] for row in cells[:, 0]) if text not in spans]
        for part in in_parts(unread) if unread else ():
            spans.update(zip(part, self.read(part, cache).evidence(), strict=True))
        found = [(row, aspect, *spans[texts[row]][aspect, labels[row, aspect]]) for row, aspect in cells]
        return np.array([cell for cell in found if cell[-1]], dtype=np.int32).reshape(-1, 4)

    def save(self, folder: Path) -> None:
        self.network.save(folder)
        write_description(self.description, folder / DESCRIPTION)
        write_json(folder / _CUES, [asdict(cues) for cues in self.aspects])
        correction = {} if self.correction is None else {"correction": self.correction}
        write_arrays(folder / _ARRAYS, queries=self.queries, **correction)

    @classmethod
    def load(cls, folder: Path, config: Config, segmenter: Segmenter, network: Network) -> "ReaderModel":
        aspects = [Cues(**entry) for entry in read_json(folder / _CUES)]
        arrays = read_arrays(folder / _ARRAYS)
        description = read_description(folder / DESCRIPTION)
        return cls(config, segmenter, network, description, aspects, arrays["queries"], arrays.get("correction"))
