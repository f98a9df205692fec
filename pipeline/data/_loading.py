"""The user's files as tables, corpora and texts, opened as the `data` settings say."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._argilla import argilla_table
from aspectkit.features.corpora._candidates import LABELLED_BY
from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._label_sets import read_label_sets
from aspectkit.features.corpora._label_studio import label_studio_table
from aspectkit.features.corpora._labelled import read_in_schema, read_labelled
from aspectkit.features.corpora._layout import Layout, Reading
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._description import Description
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._columns import reviews, text_choice, text_column
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import Table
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


def _open_labelled(file: File, settings: Data) -> Table:
    """A file that is still as one of our commands wrote it holds no label of a person's."""
    table = labelled_table(file if isinstance(file, Table) else open_file(file, settings))
    if isinstance(file, Path) and is_ours(file) and table.find(LABELLED_BY) is None:
        return table.reshaped((), [LABELLED_BY], lambda cells: ["model: aspectkit"])
    return table


def _in_schema(tables: Sequence[Table], schema: AspectSchema, layout: Layout) -> Reading:
    try:
        return read_in_schema(tables, schema, layout)
    except InputError:
        if not find_label_columns(tables[0], layout):
            raise
    raise InputError(f"{tables[0].source}: these are label sets, and a teacher or description is for aspects.")


def _read_labels(files: Sequence[File], learnt: int, settings: Data, schema: AspectSchema | None) -> Reading:
    """The first `learnt` files give the aspects. Shows what was inferred."""
    tables, layout = [_open_labelled(file, settings) for file in files], layout_of(settings)
    if schema:
        reading = _in_schema(tables, schema, layout)
    elif columns := find_label_columns(tables[0], layout):
        reading = read_label_sets(tables, columns, layout)
    else:
        reading = read_labelled(tables, layout, learnt=learnt)
    for table, corpus in zip(tables, reading.corpora, strict=True):
        note(f"Read {len(corpus):,} rows from {table.source}")
    for line in reading.account:
        note(line)
    return reading


def _unlabelled(file: File, settings: Data, remembered: str | None, sheet: str | None = None) -> tuple[list[str], str]:
    """With the name of their column. A plain list of reviews needs no column of the name that the settings give."""
    table = mention_table(file if isinstance(file, Table) else open_table(file, sheet, settings.encoding))
    named = settings.text_column if len(table.columns) > 1 else None
    table = with_joined_text(table, named or remembered)
    column = text_column(table, named, remembered)
    texts = list(reviews(table, column))
    note(f"Read {len(texts):,} unlabelled reviews from {table.source}, {text_choice(table, column)}")
    return texts, table.columns[column]


def read_unlabelled(path: Path, settings: Data, remembered: str | None = None) -> list[str]:
    return _unlabelled(path, settings, remembered)[0]


def read_files(
    train: Sequence[File],
    valid: File | None,
    unlabelled: Sequence[File],
    settings: Data,
    test_a: Sequence[File] = (),
    schema: AspectSchema | None = None,
) -> TrainingData:
    """Labels are read in the `schema`, if one is given. Then there need be no labelled file."""
    if not (train or schema):
        raise InputError("give a labelled file to train on, or --describe ASPECTS, or a --teacher with --unlabelled.")
    corpora, column = [], None
    if labelled := [*train, valid] if valid else train:
        reading = _read_labels(labelled, len(train), settings, schema)
        corpora, column = reading.corpora, reading.text_column
    if schema and not train:
        corpus = Corpus(schema, (), np.empty((0, len(schema.aspects)), dtype=int), ())
    else:
        corpus = sum(corpora[1 : len(train)], corpora[0])

    sheet = None if train else settings.sheet  # beside a labelled file, the sheet that is named is that file's
    texts = []
    for file in unlabelled:
        found, name = _unlabelled(file, settings, column, sheet)
        texts += found
        column = column or name
    others = [text for file in test_a for text in _unlabelled(file, settings, column)[0]]
    return TrainingData(corpus, corpora[-1] if valid else None, column or settings.text_column or "text", texts, others)
