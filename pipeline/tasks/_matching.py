"""Which row of a file of predictions answers each row of a gold file."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.tables._writers import guarded


@dataclass(frozen=True)
class Matched:
    """Each file's labels in the order of the `gold` rows, and the first file's probabilities if they are scored.

    `file_scores` are those of the first file that need more of the gold file than its array of labels holds.
    """

    gold: Corpus[Any]
    labels: list[np.ndarray]
    probabilities: np.ndarray | None = None
    file_scores: dict[str, float] = field(default_factory=dict)


def _wording(text: str) -> str:
    """A CSV file may have disarmed or quoted the text, or changed its line breaks."""
    return "".join(text.split()).strip("'\"")


def same_review(first: str, second: str) -> bool:
    """A submission may leave the text out."""
    return _wording(first) == _wording(second) or not _wording(first) or not _wording(second)


def matching_rows(gold: Corpus[Any], predicted: Corpus[Any], source: object) -> list[int]:
    """By id if both files have ids, and by text where ids repeat or are missing. By position only if both agree."""
    gold_ids = [""] * len(gold)
    predicted_ids = [""] * len(predicted)
    if gold.ids and predicted.ids:
        gold_ids = [guarded(name.strip()) for name in gold.ids]
        predicted_ids = [guarded(name.strip()) for name in predicted.ids]
        answered = set(predicted_ids)
        for row, name in enumerate(gold_ids):
            if name not in answered:
                raise InputError(f"{source}: there is no prediction for id {gold.ids[row]!r} ({gold.places[row]}).")
    if len(predicted) != len(gold):
        raise InputError(f"{source}: {len(predicted):,} rows, but the gold file has {len(gold):,}.")
    if gold_ids == predicted_ids and all(map(same_review, gold.texts, predicted.texts)):
        return list(range(len(gold)))

    repeated = {name for name, count in Counter(predicted_ids).items() if count > 1}
    by_text = repeated if any(gold.texts) and any(predicted.texts) else set()
    candidates: dict[tuple[str, str], list[int]] = {}
    for row, name in enumerate(predicted_ids):
        wording = _wording(predicted.texts[row]) if name in by_text else ""
        candidates.setdefault((name, wording), []).append(row)
    for rows in candidates.values():
        _refuse_rivals(predicted, rows)
    order = []
    for row, name in enumerate(gold_ids):
        wording = _wording(gold.texts[row]) if name in by_text else ""
        rows = candidates.get((name, wording), [])
        if not rows:
            raise InputError(f"{source}: no row answers {gold.places[row]}, and another review stands in its place.")
        other = rows.pop()
        if not same_review(gold.texts[row], predicted.texts[other]):
            raise InputError(f"{predicted.places[other]}: this is another review than {gold.places[row]}.")
        order.append(other)
    return order


def _refuse_rivals(predicted: Corpus[Any], rows: list[int]) -> None:
    """Rows that nothing tells apart must say the same."""
    for row in rows[1:]:
        if (predicted.labels[row] != predicted.labels[rows[0]]).any():
            shared = f"the id {predicted.ids[row]!r}" if predicted.ids else "the text"
            raise InputError(
                f"{predicted.places[row]}: this row shares {shared} with {predicted.places[rows[0]]}, and the rows are "
                "not in the gold file's order. Give each review its own id, or name such a column with --id-column."
            )
