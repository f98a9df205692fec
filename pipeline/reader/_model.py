"""The reader for one description, as a model that predicts, gives evidence and is saved. It imports no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._description import Description, read_description, write_description
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.reader._cues import Cues
from aspectkit.pipeline.reader._reading import KINDS, Network, Reading, encoded_parts, mean_vectors, read
from aspectkit.pipeline.reader._tuning import Features
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._console import silenced
from aspectkit.support._storage import read_arrays, read_json, write_arrays, write_json

DESCRIPTION = "aspects.toml"
_CUES = "cues.json"
_ARRAYS = "queries.npz"


@dataclass(frozen=True)
class ReaderModel:
    """`aspects` are the described ones, and then any catch-all that they lack.

    `correction` is what a user's labels have taught it, as `fit_correction` gives it.
    """

    config: Config
    segmenter: Segmenter
    network: Network
    description: Description
    aspects: Sequence[Cues]
    queries: np.ndarray
    kind_weights: np.ndarray  # a row for each of a passage's features, and last the biases
    correction: np.ndarray | None = None
    _last_evidence: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    multilingual = True

    def readings(self, texts: Sequence[str], cache: Path | None) -> Iterator[Reading]:
        """For consecutive parts of the texts."""
        with silenced():  # the caller shows its own progress
            parts = encoded_parts(self.network, texts, cache)
        described = len(self.description.aspects)
        return (read(self.network, self.aspects, self.queries, *part).of_first(described) for part in parts)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        """It keeps these texts' evidence, which would otherwise take a second reading."""
        scores, spans = [], []
        for reading in self.readings(texts, cache):
            spans += list(reading.evidence())
            if self.correction is None:
                scores.append(reading.pooled())
            else:
                scores.append(Features.of(reading).probabilities(self.correction))
        self._last_evidence.clear()
        self._last_evidence.update(zip(texts, spans, strict=True))
        return np.concatenate(scores)

    def evidence(self, texts: Sequence[str], labels: np.ndarray, cache: Path | None) -> np.ndarray:
        """A row of (text, aspect, start, end) for each label that mentions its aspect."""
        spans = self._last_evidence.copy()
        cells = np.argwhere(labels != ABSENT)
        unread = [text for text in dict.fromkeys(texts[row] for row in cells[:, 0]) if text not in spans]
        if unread:
            rest = np.concatenate([reading.evidence() for reading in self.readings(unread, cache)])
            spans.update(zip(unread, rest, strict=True))
        found = [(row, aspect, *spans[texts[row]][aspect, labels[row, aspect]]) for row, aspect in cells]
        return np.array([cell for cell in found if cell[-1]], dtype=np.int32).reshape(-1, 4)

    def kinds(self, texts: Sequence[str], cache: Path | None) -> np.ndarray:
        """[N, KINDS], true where any passage of the review is of that kind."""
        parts = []
        for passages, vectors in encoded_parts(self.network, texts, cache):
            logits = mean_vectors(vectors) @ self.kind_weights[:-1] + self.kind_weights[-1]
            parts.append(np.zeros((len(passages.clauses), len(KINDS)), dtype=bool))
            np.logical_or.at(parts[-1], passages.reviews, logits > 0)
        return np.concatenate(parts)

    def save(self, folder: Path) -> None:
        self.network.save(folder)
        write_description(self.description, folder / DESCRIPTION)
        write_json(folder / _CUES, [asdict(cues) for cues in self.aspects])
        correction = {} if self.correction is None else {"correction": self.correction}
        write_arrays(folder / _ARRAYS, queries=self.queries, kind_weights=self.kind_weights, **correction)

    @classmethod
    def load(cls, folder: Path, config: Config, segmenter: Segmenter, network: Network) -> "ReaderModel":
        aspects = [Cues(**entry) for entry in read_json(folder / _CUES)]
        arrays: dict[str, Any] = read_arrays(folder / _ARRAYS)
        description = read_description(folder / DESCRIPTION)
        return cls(config, segmenter, network, description, aspects, **arrays)
