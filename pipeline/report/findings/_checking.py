"""Rows that a person has labelled, which correct the model's rates."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_words import fold_label
from aspectkit.features.corpora._labelled import read_labelled
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._table import Table, fold_name
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._statistics import Rate, prediction_powered
from aspectkit.pipeline.report.findings._verdicts import MEASURES, Verdicts, measures_of
from aspectkit.pipeline.system._saved_model import labelled_keys, read_schema
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.support._console import note
from aspectkit.support._storage import digest

FEWEST_CHECKED = 30


@dataclass(frozen=True)
class Sample:
    """Labelled reviews, with the place of each among the export's."""

    source: str
    corpus: Corpus
    reviews: np.ndarray

    def within(self, keep: np.ndarray) -> "Sample":
        """For the export of only those reviews."""
        rows = np.flatnonzero(keep[self.reviews])
        return Sample(self.source, self.corpus.take(rows.tolist()), keep.cumsum()[self.reviews[rows]] - 1)


@dataclass(frozen=True)
class Checked:
    """`truths` has [checked reviews, aspects] for each measure: 0, 1, or NaN where nobody has said."""

    reviews: np.ndarray
    truths: dict[str, np.ndarray]

    def corrected(self, verdicts: Verdicts, measure: str, aspect: int, rows: np.ndarray) -> Rate | None:
        """The rate among `rows`, if enough of them were checked."""
        truths = self.truths[measure][:, aspect]
        known = np.isin(self.reviews, rows) & ~np.isnan(truths)
        if known.sum() < FEWEST_CHECKED:
            return None
        estimates = verdicts.probabilities[measure][:, aspect].astype(float)
        return prediction_powered(estimates[rows], estimates[self.reviews[known]], truths[known])


def text_key(text: str) -> str:
    """A text without what saving it in a spreadsheet may change."""
    return "".join(text.replace("_x000D_", "").split()).lstrip("'")


def _with_passed_rows(corpus: Corpus) -> Corpus:
    """A few blank rows among labelled ones were read, and mention nothing. Leaving them out would raise every rate."""
    is_blank = (corpus.labels == UNKNOWN).all(1)
    passed = is_blank & (np.arange(len(corpus)) < np.flatnonzero(~is_blank).max(initial=0))
    if not 0 < passed.sum() < (~is_blank).sum():
        return corpus
    note(f"{passed.sum():,} blank rows among the checked ones are taken to mention nothing.")
    return replace(corpus, labels=np.where(passed[:, None], ABSENT, corpus.labels))


def read_sample(table: Table, export: Export) -> Sample:
    """Rows are matched by their text. Of several reviews with one text, any is as likely to have been drawn."""
    text_column = export.choices["text"].column
    layout = Layout(text_column if text_column and table.find(text_column) is not None else None)
    (corpus,) = read_labelled([table], layout).corpora
    wanted = set(map(text_key, corpus.texts)) - {""}
    places = defaultdict(list)
    for review, text in enumerate(export.texts):
        if (key := text_key(text)) in wanted:
            places[key].append(review)
    corpus = _with_passed_rows(corpus)
    labelled = np.flatnonzero((corpus.labels != UNKNOWN).any(1)).tolist()
    matched = [row for row in labelled if text_key(corpus.texts[row]) in places]
    if len(matched) < FEWEST_CHECKED:
        raise InputError(
            f"{table.source}: {len(matched)} of its {len(labelled):,} labelled rows are reviews of {export.source}, "
            f"and --checked needs at least {FEWEST_CHECKED}. `aspectkit suggest --random` draws such a sample to label."
        )
    if strangers := len(labelled) - len(matched):
        note(f"Warning: {strangers:,} rows of {table.source} are no reviews of {export.source}, and are left out.")
    if untouched := len(corpus.texts) - len(labelled):
        note(f"{untouched:,} rows of {table.source} have no label, and are left out.")
    random = np.random.default_rng(0)
    reviews = [random.choice(places[text_key(corpus.texts[row])]) for row in matched]
    return Sample(table.source, corpus.take(matched), np.array(reviews))


def unlearnt(sample: Sample | None, model: Path) -> Sample | None:
    """Without the rows that the model has learnt from, since it is too right about those."""
    if sample is None:
        return None
    require_aspects(read_schema(model), f"--checked corrects the rates of aspects, and {model} gives label sets.")
    learnt = labelled_keys(model)
    rows = [row for row, text in enumerate(sample.corpus.texts) if digest(text) not in learnt]
    if seen := len(sample.corpus) - len(rows):
        if len(rows) < max(FEWEST_CHECKED, seen):
            raise InputError(
                f"{sample.source}: the model has learnt from {seen:,} of these rows. Label another sample."
            )
        note(f"Warning: the model has learnt from {seen:,} rows of {sample.source}, which are left out.")
    return Sample(sample.source, sample.corpus.take(rows), sample.reviews[rows])


def _looks_random(reviews: np.ndarray, verdicts: Verdicts) -> bool:
    """Rows that were picked for being long, doubtful or angry say more, or complain more, than the rest."""
    for measure in ("mention", "complaint"):
        totals = verdicts.probabilities[measure].sum(1, dtype=float)
        if abs(totals[reviews].mean() - totals.mean()) > 5 * totals.std() / np.sqrt(len(reviews)) + 1e-6:
            return False
    return True


def check(sample: Sample, verdicts: Verdicts, titles: list[str]) -> Checked | None:
    """The sample's columns may have the aspects' names or their titles."""
    if not _looks_random(sample.reviews, verdicts):
        note(f"Warning: {sample.source} is no random sample, so it corrects nothing. Draw one with `suggest --random`.")
        return None
    schema = verdicts.schema
    own = sample.corpus.schema
    columns = {fold_name(aspect): column for column, aspect in enumerate(own.aspects)}
    known = {fold_label(word): meaning for word, meaning in zip(schema.classes, schema.meanings, strict=True)}
    meanings = tuple(known.get(fold_label(w)) or meaning for w, meaning in zip(own.classes, own.meanings, strict=True))
    labels = sample.corpus.labels
    given = measures_of(np.eye(len(own.classes))[labels], meanings)
    truths = {measure: np.full((len(labels), len(schema.aspects)), np.nan) for measure in MEASURES}
    missing = []
    for aspect, (name, title) in enumerate(zip(schema.aspects, titles, strict=True)):
        column = columns.get(fold_name(name), columns.get(fold_name(title)))
        if column is None:
            missing.append(name)
            continue
        for measure in MEASURES:
            truths[measure][:, aspect] = np.where(labels[:, column] == UNKNOWN, np.nan, given[measure][:, column])
    if len(missing) == len(schema.aspects):
        raise InputError(f"{sample.source}: its aspects ({', '.join(own.aspects)}) are none of the model's.")
    if missing:
        note(f"Warning: {sample.source} has no labels for {', '.join(missing)}, whose rates stay uncorrected.")
    return Checked(sample.reviews, truths)
