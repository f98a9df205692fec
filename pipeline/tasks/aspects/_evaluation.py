"""Files of predicted aspects against a gold file."""

from collections.abc import Sequence

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._labelled import Layout, read_labelled
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.tasks._matching import Matched, matching_rows


def _aligned(gold: Corpus, predicted: Corpus, source: str) -> np.ndarray:
    """The predicted labels in the gold file's order."""
    predicted = predicted.take(matching_rows(gold, predicted, source))
    missing = np.flatnonzero((predicted.labels == UNKNOWN).all(1) & (gold.labels != UNKNOWN).any(1))
    if len(missing) and gold.schema.classes[ABSENT]:
        raise InputError(f"{predicted.places[missing[0]]}: this row has no predictions.")
    return np.where(predicted.labels == UNKNOWN, ABSENT, predicted.labels)


def read_matched(gold: Table, tables: Sequence[Table], layout: Layout) -> Matched:
    truth, *others = read_labelled([gold, *tables], layout, needs_text=False).corpora
    if (truth.labels == UNKNOWN).all():
        raise InputError(f"{gold.source}: no row has a label. The gold file comes first, and the predictions second.")
    return Matched(truth, [_aligned(truth, other, table.source) for other, table in zip(others, tables, strict=True)])
