"""The reviews of a labelled table, apart from their labels: texts, ids, and the rows that belong together."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aspectkit.features.corpora._candidates import LABELLED_BY, SUGGESTIONS, is_from_predict
from aspectkit.features.labels._corpus import Corpus, SchemaType, Source
from aspectkit.features.tables._columns import checked_review, id_column
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._table import Table, fold_name

_WHOLE_REVIEW = r"(review|comment|content|post|doc|document|评论|点评|评价)_?(id|编号)|rid"
_GROUP_ID = re.compile(_WHOLE_REVIEW)
_TEXT_ID = re.compile(_WHOLE_REVIEW + r"|(sentence|sent|text|tweet|句子)_?(id|编号)|sid")
_FEWEST_GROUPS = 20  # fewer could not fill the folds


@dataclass(frozen=True)
class Reviews:
    """`numbers` are row numbers. `text_name` and `id_name` are the names of the columns of `texts` and `ids`."""

    source: str
    numbers: tuple[int, ...]
    texts: tuple[str, ...]
    sources: tuple[Source, ...]
    text_name: str | None = None
    ids: tuple[str, ...] | None = None
    id_name: str | None = None
    review_ids: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def places(self) -> tuple[str, ...]:
        return tuple(f"{self.source}, row {number}" for number in self.numbers)

    @property
    def groups(self) -> tuple[str, ...] | None:
        """The review that each text is a part of, if there are reviews in several parts."""
        if self.review_ids is None:
            return None
        parts = {(name, text) for name, text in zip(self.review_ids, self.texts, strict=True) if name}
        sizes = Counter(name for name, _ in parts)
        if len(sizes) < _FEWEST_GROUPS or max(sizes.values()) == 1:
            return None
        return self.review_ids

    def corpus(self, schema: SchemaType, labels: np.ndarray) -> Corpus[SchemaType]:
        return Corpus(schema, self.texts, labels, self.places, self.ids, self.groups, sources=np.array(self.sources))

    def take(self, rows: Sequence[int]) -> "Reviews":
        return replace(
            self,
            numbers=tuple(self.numbers[row] for row in rows),
            texts=tuple(self.texts[row] for row in rows),
            sources=tuple(self.sources[row] for row in rows),
            ids=self.ids and tuple(self.ids[row] for row in rows),
            review_ids=self.review_ids and tuple(self.review_ids[row] for row in rows),
        )


def _source(labeller: str, usual: Source) -> Source:
    if labeller.lower().startswith("model"):
        return Source.LANGUAGE_MODEL
    return Source.PERSON if labeller else usual


def read_reviews(table: Table, text: int | None, ids: int | None) -> Reviews:
    """One for each row. A column of ids that is blank throughout is none."""
    group = next((index for index, name in enumerate(table.columns) if _GROUP_ID.fullmatch(fold_name(name))), None)
    usual = Source.TEACHER if is_from_predict(table) else Source.PERSON
    # Once `predict` has put gold labels aside, it is those that `labelled_by` speaks of.
    keeps_gold = usual == Source.TEACHER and any(name.endswith("_gold") for name in table.columns)
    labeller = None if keeps_gold or table.find(SUGGESTIONS) is not None else table.find(LABELLED_BY)
    numbers, (texts, names, review_ids, labellers) = table.read([text, ids, group, labeller])
    has_ids = ids is not None and any(names)
    places = (f"{table.source}, row {number}" for number in numbers)
    return Reviews(
        table.source,
        tuple(numbers),
        tuple(map(checked_review, map(review_text, texts), places)),
        tuple(_source(name.strip(), usual) for name in labellers),
        text_name=None if text is None else table.columns[text],
        ids=tuple(names) if has_ids else None,
        id_name=table.columns[ids] if ids is not None and has_ids else None,
        review_ids=tuple(map(str.strip, review_ids)) if any(map(str.strip, review_ids)) else None,
    )


@dataclass(frozen=True)
class LongRows:
    """A table with a row for each opinion. `members` has the positions of each review's rows."""

    rows: Reviews
    members: list[list[int]]
    ids_name_reviews: bool

    @property
    def is_grid(self) -> bool:
        sizes = {len(positions) for positions in self.members}
        return len(sizes) == 1 and sizes != {1}

    @property
    def reviews(self) -> Reviews:
        reviews = self.rows.take([positions[0] for positions in self.members])
        return reviews if self.ids_name_reviews else replace(reviews, ids=None)


def long_rows(table: Table, text: int | None, named_ids: str | None) -> LongRows:
    """Rows are of one review if they share their text and their id. An id that merely counts the rows is ignored."""
    ids = id_column(table, named_ids)
    own = [index for index, name in enumerate(table.columns) if _TEXT_ID.fullmatch(fold_name(name))]
    if own and not named_ids:
        ids = max(own, key=lambda index: len(set(table.sample[index])))
    rows = read_reviews(table, text, ids)
    members = _members(rows.texts, rows.ids)
    if rows.ids and len(members) == len(rows) and not own:
        by_text = _members(rows.texts, None)
        if len(by_text) < len(rows) and text is not None:
            return LongRows(rows, by_text, ids_name_reviews=False)
    return LongRows(rows, members, ids_name_reviews=True)


def _members(texts: Sequence[str], ids: Sequence[str] | None) -> list[list[int]]:
    """A row without text goes on with the review above it, unless it has an id of its own."""
    members: dict[tuple[str, str], list[int]] = {}
    key = ("", "")
    for position, text in enumerate(texts):
        name = ids[position].strip() if ids else ""
        if text.strip() or name not in ("", key[0]):
            key = (name, text.strip())
        members.setdefault(key, []).append(position)
    return list(members.values())
