"""What a person says of the report: checked rows, which correct its rates, and reviews taken out of a problem."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._labelled import read_in_schema
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._table import Table, as_text
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._statistics import Rate, prediction_powered
from aspectkit.pipeline.report.findings._verdicts import Verdicts, measures_of
from aspectkit.support._console import note
from aspectkit.support._storage import digest

FEWEST_CHECKED = 30
NOT_PROBLEM = "not_problem"  # a column of the page's corrections, with one problem's name a line
Exclusions = dict[int, list[str]]  # for a review, the names of the problems that it does not belong to


@dataclass(frozen=True)
class Checked:
    """`labels` has the true ones of these `reviews`, or UNKNOWN."""

    reviews: np.ndarray
    labels: np.ndarray

    def corrected(self, verdicts: Verdicts, measure: str, aspect: int, rows: np.ndarray) -> Rate | None:
        """The rate among `rows`, if enough of them were checked."""
        known = np.isin(self.reviews, rows) & (self.labels[:, aspect] != UNKNOWN)
        if known.sum() < FEWEST_CHECKED:
            return None
        truths = np.eye(len(verdicts.schema.classes))[self.labels[known, aspect]]
        estimates = verdicts.probabilities[measure][:, aspect].astype(float)
        measured = measures_of(truths, verdicts.schema.meanings)[measure]
        return prediction_powered(estimates[rows], estimates[self.reviews[known]], measured)


def _reviews_of(texts: Sequence[str], export: Export) -> list[list[int]]:
    """The export's reviews with each of these texts, apart from what a spreadsheet may change in saving them."""

    def key(text: str) -> str:
        return "".join(text.replace("_x000D_", "").split()).lstrip("'")

    places: dict[str, list[int]] = {key(text): [] for text in texts}
    for review, text in enumerate(export.texts if texts else ()):
        places.get(key(text), []).append(review)
    return [places[key(text)] for text in texts]


def read_exclusions(tables: Sequence[Table], export: Export) -> Exclusions:
    """The page writes each review's text in the first column."""
    exclusions: Exclusions = defaultdict(list)
    for table in tables:
        if (column := table.find(NOT_PROBLEM)) is not None:
            rows = [cells for _, cells in table.rows()]
            for cells, reviews in zip(rows, _reviews_of([as_text(cells[0]) for cells in rows], export), strict=True):
                for review in reviews:
                    exclusions[review] += as_text(cells[column]).lstrip("'").splitlines()
    return exclusions


def _with_passed_rows(labels: np.ndarray) -> np.ndarray:
    """A few blank rows among labelled ones were read, and mention nothing. Leaving them out would raise every rate."""
    is_blank = (labels == UNKNOWN).all(1)
    passed = is_blank & (np.arange(len(labels)) < np.flatnonzero(~is_blank).max(initial=0))
    if not 0 < passed.sum() < (~is_blank).sum():
        return labels
    note(f"{passed.sum():,} blank rows among the checked ones are taken to mention nothing.")
    return np.where(passed[:, None] & (labels != UNKNOWN).any(0), ABSENT, labels)


def _looks_random(reviews: np.ndarray, verdicts: Verdicts) -> bool:
    """Rows that were picked for being long, doubtful or angry say more, or complain more, than the rest."""
    totals = np.stack([verdicts.probabilities[measure].sum(1, dtype=float) for measure in ("mention", "complaint")], 1)
    errors = totals.std(0) / np.sqrt(len(reviews))
    return bool((abs(totals[reviews].mean(0) - totals.mean(0)) <= 5 * errors + 1e-6).all())


def read_checked(table: Table, export: Export, verdicts: Verdicts, learnt: Collection[str]) -> Checked | None:
    """Rows are matched by their text. The model is too right about those that it has `learnt`, so they are left out."""
    if verdicts.label_sets:
        raise InputError(f"--checked corrects the rates of aspects, and {export.source} has label sets.")
    text_column = export.choices["text"].column
    layout = Layout(text_column if text_column and table.find(text_column) is not None else None)
    (corpus,) = read_in_schema([table], verdicts.schema, layout).corpora
    labels, places = _with_passed_rows(corpus.labels), _reviews_of(corpus.texts, export)
    matched = [row for row in np.flatnonzero((labels != UNKNOWN).any(1)) if places[row]]
    rows = [row for row in matched if digest(corpus.texts[row]) not in learnt]
    seen = len(matched) - len(rows)
    account = (
        f"{table.source}: {len(matched):,} of its {len(corpus):,} rows are labelled reviews of {export.source}, and "
        f"the model has learnt from {seen:,} of those."
    )
    if len(rows) < max(FEWEST_CHECKED, seen):
        raise InputError(f"{account} --checked needs at least {FEWEST_CHECKED} new ones, as from `suggest --random`.")
    note(account)
    random = np.random.default_rng(0)  # of several reviews with one text, any is as likely to have been drawn
    reviews = np.array([random.choice(places[row]) for row in rows])
    if not _looks_random(reviews, verdicts):
        note(f"Warning: {table.source} is no random sample, so it corrects nothing. Draw one with `suggest --random`.")
        return None
    return Checked(reviews, labels[rows])
