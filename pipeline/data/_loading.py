"""The user's files as tables, corpora and texts, opened as the `data` settings say."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.corpora._argilla import argilla_table
from aspectkit.features.corpora._candidates import LABELLED_BY
from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._label_sets import read_label_sets
from aspectkit.features.corpora._label_studio import label_studio_table
from aspectkit.features.corpora._labelled import read_in_schema, read_labelled
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._description import Description
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._columns import reviews, text_choice, text_column
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._data_folder import DataFolder
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note
from aspectkit.support._outputs import is_ours

File = Path | Table


@dataclass(frozen=True)
class TrainingData:
    """`unlabelled` serves pretraining and distillation; `pretraining_only`, such as test A, only the first.

    With a `description` or a teacher, `train` may have no rows.
    """

    train: Corpus[Any]
    valid: Corpus[Any] | None
    text_column: str
    unlabelled: Sequence[str] = ()
    pretraining_only: Sequence[str] = ()
    description: Description | None = None

    def all_text(self) -> list[str]:
        return [*self.train.texts, *(self.valid.texts if self.valid else ()), *self.unlabelled, *self.pretraining_only]


def open_file(path: Path, settings: Data) -> Table:
    return open_table(path, settings.sheet, settings.encoding, settings.text_column)


def layout_of(settings: Data) -> Layout:
    return Layout(**settings.model_dump(exclude={"sheet", "encoding"}))


def labelled_table(table: Table) -> Table:
    """With labels that are nested in its cells brought out into rows and columns."""
    return mention_table(label_studio_table(argilla_table(table)))


def read_training(
    train: Sequence[Table], valid: Table | None, settings: Data, schema: AspectSchema | None = None
) -> tuple[Corpus[Any], Corpus[Any] | None, str]:
    """The training rows, the validation rows, and the name of the review column. Shows what was inferred."""
    tables = [labelled_table(table) for table in (*train, valid) if table]
    layout = layout_of(settings)
    if schema:
        reading = read_in_schema(tables, schema, layout)
    elif columns := find_label_columns(tables[0], layout):
        reading = read_label_sets(tables, columns, layout)
    else:
        reading = read_labelled(tables, layout, learnt=len(train))
    for table, corpus in zip(tables, reading.corpora, strict=True):
        note(f"Read {len(corpus):,} rows from {table.source}")
    for line in reading.account:
        note(line)
    corpora = reading.corpora
    rows = sum(corpora[1 : len(train)], corpora[0]) if train else corpora[0].take([])
    return rows, corpora[-1] if valid else None, reading.text_column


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


def _open_labelled(file: File, settings: Data) -> Table:
    """A file that is still as one of our commands wrote it holds no label of a person's."""
    if isinstance(file, Table):
        return file
    table = open_file(file, settings)
    if table.find(LABELLED_BY) is not None or not is_ours(file):
        return table
    return table.reshaped((), [LABELLED_BY], lambda cells: ["model: aspectkit"])


def read_files(
    train: Sequence[File],
    valid: File | None,
    unlabelled: Sequence[File],
    settings: Data,
    test_a: Sequence[File] = (),
    schema: AspectSchema | None = None,
) -> TrainingData:
    """Labels are read in the `schema`, if one is given. Then there need be no labelled file."""
    column = None
    if train or valid or not schema:
        tables = [_open_labelled(file, settings) for file in train]
        corpus, held, column = read_training(tables, valid and _open_labelled(valid, settings), settings, schema)
    else:
        corpus, held = Corpus(schema, (), np.empty((0, len(schema.aspects)), dtype=int), ()), None

    sheet = None if train else settings.sheet  # beside a labelled file, the sheet that is named is that file's
    texts: list[list[str]] = []
    for file in (*unlabelled, *test_a):
        table = file if isinstance(file, Table) else open_table(file, sheet, settings.encoding)
        found, name = unlabelled_reviews(mention_table(table), settings, column)
        texts.append(found)
        column = column or name
    for_teaching, others = (list(chain(*part)) for part in (texts[: len(unlabelled)], texts[len(unlabelled) :]))
    return TrainingData(corpus, held, column or settings.text_column or "text", for_teaching, others)


def read_folder(files: DataFolder, settings: Data) -> TrainingData:
    for line in files.listing():
        note(line)
    return read_files([files.train], files.valid, files.unlabelled, settings, files.test_a)
