"""Which row of a file of predictions answers each row of a gold file."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.tables._writers import guarded


@dataclass(frozen=True)
class Matched:
    """Each file's labels in the order of the `gold` rows, and the first file's probabilities if they are scored."""

    gold: Corpus[Any]
    labels: list[np.ndarray]
    probabilities: np.ndarray | None = None


def _same_review(first: str, second: str) -> bool:
    """A submission may leave the text out, and a CSV file may have disarmed it."""
    first, second = ("".join(text.split()).strip("'\"") for text in (first, second))
    return first == second or not first or not second


def matching_rows(gold: Corpus[Any], predicted: Corpus[Any], source: object) -> list[int]:
    """By id where both files have unique ids, else by position."""
    if gold.ids and predicted.ids and len(set(gold.ids)) == len(gold) and len(set(predicted.ids)) == len(predicted):
        rows = {guarded(name): row for row, name in enumerate(predicted.ids)}
        for name, place in zip(gold.ids, gold.places, strict=True):
            if guarded(name) not in rows:
                raise InputError(f"{source}: there is no prediction for id {name!r} ({place}).")
        order = [rows[guarded(name)] for name in gold.ids]
    else:
        order = list(range(len(predicted)))
    if len(predicted) != len(gold):
        raise InputError(f"{source}: {len(predicted):,} rows, but the gold file has {len(gold):,}.")
    for row, other in enumerate(order):
        if not _same_review(gold.texts[row], predicted.texts[other]):
            raise InputError(f"{predicted.places[other]}: this is another review than {gold.places[row]}.")
    return order
