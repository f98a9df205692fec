"""Reads tables as `train` does, and gives their labels as words."""

from pathlib import Path

from aspectkit.features.corpora._label_columns import find_label_columns
from aspectkit.features.corpora._label_sets import read_label_sets
from aspectkit.features.corpora._labelled import read_labelled
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.labels._schema import ABSENT, UNKNOWN
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import Table, table_of
from aspectkit.pipeline.data._loading import labelled_table

CASES = Path(__file__).parent / "cases"


def table(rows):
    """From a header and its rows, or a path."""
    if isinstance(rows, Table):
        return rows
    return open_table(rows) if isinstance(rows, Path) else table_of("t.csv", rows[0], rows[1:])


def read(*sources, learnt=1, **options):
    tables = [labelled_table(table(source)) for source in sources]
    layout = Layout(**options)
    if columns := find_label_columns(tables[0], layout):
        return read_label_sets(tables, columns, layout)
    return read_labelled(tables, layout, learnt=learnt)


def account(source, **options):
    return "\n".join(read(source, **options).account)


def verdicts(corpus):
    """For each review, the meaning or else the word of each aspect that is mentioned, and "?" where that is unknown."""
    schema = corpus.schema
    words = {number: meaning or schema.classes[number] for number, meaning in enumerate(schema.meanings)}
    words[UNKNOWN] = "?"
    return [
        {aspect: words[label] for aspect, label in zip(schema.aspects, row, strict=True) if label != ABSENT}
        for row in corpus.labels.tolist()
    ]


def opinions(source, **options):
    return verdicts(read(source, **options).corpora[0])


def label_sets(source, **options):
    corpus = read(source, **options).corpora[0]
    return [set(names) for names in corpus.schema.names(corpus.labels)]
