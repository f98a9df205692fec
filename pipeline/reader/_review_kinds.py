"""What a review does: report a fault, make a request, ask a question or give praise."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectkit.pipeline.encoders._cost import count_pieces
from aspectkit.pipeline.reader._network import TorchNetwork, reading_seconds
from aspectkit.pipeline.reader._reading import KINDS, Passages, in_parts, mean_vectors
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._console import note, progress


def review_kinds(texts: Sequence[str], config: Config, cache: Path | None = None) -> np.ndarray:
    """[N, KINDS], true where any passage of the review is of that kind."""
    network = TorchNetwork(config, config.device)
    minutes = reading_seconds(count_pieces(texts)) / 60
    note(f"Estimate, if no review has been read yet: about {max(minutes, 1):.0f} min")
    kinds = np.zeros((len(texts), len(KINDS)), dtype=bool)
    done = 0
    with progress("Reading", len(texts)) as report:
        for part in in_parts(texts):
            passages = Passages.of(part)
            logits = network.kinds(mean_vectors(passages.vectors(network, cache)))
            np.logical_or.at(kinds, done + passages.reviews, logits > 0)
            done += len(part)
            report(done)
    return kinds
