"""Opens the user's files as the `data` settings say."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._label_sets import read_label_sets
from aspectkit.features.corpora._label_studio import label_studio_table
from aspectkit.features.corpora._labelled import Layout, read_labelled
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.tables._columns import reviews, text_choice, text_column
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._data_folder import DataFolder
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note


@dataclass(frozen=True)
class TrainingData:
    """`unlabelled` serves pretraining and distillation; `pretraining_only`, such as test A, only the first.

    Unless `checked`, the labels are a weak teacher's, and agreement with them says nothing of accuracy.
    """

    train: Corpus[Any]
    valid: Corpus[Any] | None
    text_column: str
    unlabelled: Sequence[str] = ()
    pretraining_only: Sequence[str] = ()
    checked: bool = True

    def all_text(self) -> list[str]:
        return [*self.train.texts, *(self.valid.texts if self.valid else ()), *self.unlabelled, *self.pretraining_only]


def open_file(path: Path, settings: Data) -> Table:
    return open_table(path, settings.sheet, settings.encoding, settings.text_column)


def layout_of(settings: Data) -> Layout:
    return Layout(**settings.model_dump(exclude={"sheet", "encoding"}))


def labelled_table(table: Table) -> Table:
    """With labels that are nested in its cells brought out into rows and columns."""
    return mention_table(label_studio_table(table))


def read_training(
    train: Sequence[Table], valid: Table | None, settings: Data
) -> tuple[Corpus[Any], Corpus[Any] | None, str]:
    """The training rows, the validation rows, and the name of the review column. Shows what was inferred."""
    tables = [labelled_table(table) for table in (*train, valid) if table]
    layout = layout_of(settings)
    if columns := find_label_columns(tables[0], layout):
        reading = read_label_sets(tables, columns, layout)
    else:
        reading = read_labelled(tables, layout, learnt=len(train))
    for table, corpus in zip(tables, reading.corpora, strict=True):
        note(f"Read {len(corpus):,} rows from {table.source}")
    for line in reading.account:
        note(line)
    corpora = reading.corpora
    return sum(corpora[1 : len(train)], corpora[0]), corpora[-1] if valid else None, reading.text_column


def unlabelled_reviews(table: Table, settings: Data, remembered: str | None) -> tuple[list[str], str]:
    """With the name of their column. A plain list of reviews needs no column of the name that the settings give."""
    named = settings.text_column if len(table.columns) > 1 else None
    table = with_joined_text(table, named or remembered)
    column = text_column(table, named, remembered)
    texts = list(reviews(table, column))
    note(f"Read {len(texts):,} unlabelled reviews from {table.source}, {text_choice(table, column)}")
    return texts, table.columns[column]


def read_unlabelled(path: Path, settings: Data, remembered: str | None = None) -> list[str]:
    table = mention_table(open_table(path, encoding=settings.encoding))
    return unlabelled_reviews(table, settings, remembered)[0]


def read_files(
    train: Sequence[Path], valid: Path | None, unlabelled: Sequence[Path], settings: Data, test_a: Sequence[Path] = ()
) -> TrainingData:
    tables = [open_file(path, settings) for path in train]
    corpus, held, column = read_training(tables, open_file(valid, settings) if valid else None, settings)

    def texts(paths: Sequence[Path]) -> list[str]:
        return [text for path in paths for text in read_unlabelled(path, settings, column)]

    return TrainingData(corpus, held, column, texts(unlabelled), texts(test_a))


def read_folder(files: DataFolder, settings: Data) -> TrainingData:
    for line in files.listing():
        note(line)
    return read_files([files.train], files.valid, files.unlabelled, settings, files.test_a)
