"""Tables with a column for each aspect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import SUGGESTIONS, refuse_sheet_errors
from aspectkit.features.corpora._label_words import LabelMap, fold_label
from aspectkit.features.corpora._part import Encoded, Part
from aspectkit.features.corpora._reviews import Reviews
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._table import Table, as_text

_EMPTY = -2
_WRONG = -3


@dataclass(frozen=True)
class WidePart(Part):
    cells: list[list[str]]

    def spellings(self) -> Counter[str]:
        return Counter(cell for row in self.cells for cell in row)

    def encode(self, mapping: LabelMap, blank: str) -> Encoded:
        numbers = {"": _EMPTY} | mapping.numbers
        codes = {spelling: numbers.get(fold_label(spelling), _WRONG) for spelling in self.spellings()}
        labels = np.array([[codes[cell] for cell in row] for row in self.cells], dtype=np.int64)
        if (labels == _WRONG).any():
            refuse_sheet_errors(self.table, self.columns)
            raise self._refusal(labels == _WRONG, mapping)
        # Where "not mentioned" has a word, a row with no label at all is one that nobody has got to yet.
        if (labels == ABSENT).any() or (labels == _EMPTY).all() or self.table.find(SUGGESTIONS) is not None:
            labels[(labels == _EMPTY).all(1)] = UNKNOWN
        labels[labels == _EMPTY] = ABSENT if blank == "absent" else UNKNOWN
        return Encoded(self.aspects, labels)

    def _refusal(self, wrong: np.ndarray, mapping: LabelMap) -> InputError:
        row, column = np.argwhere(wrong)[0]
        cell = self.cells[row][column]
        place = f"{self.reviews.source}, row {self.reviews.numbers[row]}"
        start = f"{place}, column {self.aspects[column]!r}: {cell[:100]!r}"
        more = f" {wrong.sum() - 1:,} more cells are wrong too." if wrong.sum() > 1 else ""
        if row == 0 and wrong[0].sum() > 1 and not self.reviews.texts[0].strip():
            return InputError(f"{place}: this looks like a second row of column names. Keep one header row.")
        labels = {fold_label(spelling) for spelling in self.spellings()} - {""}
        if all(label.isdecimal() and len(label) < 3 for label in labels):
            return InputError(
                f"{start} is rare among labels that are the codes {', '.join(sorted(labels, key=int))}. Say what each "
                'code means, as in --classes "0=not mentioned,1=positive,2=neutral,3=negative", or correct the cell.'
            )
        return InputError(
            f"{start} is not one of the labels {', '.join(filter(None, mapping.classes))}.{more} "
            "Correct it, or list all your labels with --classes."
        )


def wide_part(table: Table, reviews: Reviews, aspects: Sequence[str], account: Sequence[str] = ()) -> WidePart:
    columns = tuple(table.index(aspect) for aspect in aspects)
    cells = [[as_text(row[column]) for column in columns] for _, row in table.rows()]
    return WidePart(table, reviews, tuple(aspects), columns, tuple(account), cells)
