"""The competition's submission file: writing it, and checking one against its test file."""

import codecs
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import OFFICIAL, AspectSchema
from aspectkit.features.tables._columns import id_column, parts_of, text_column
from aspectkit.features.tables._reader import open_table, stem_of
from aspectkit.features.tables._table import Table, as_text
from aspectkit.features.tables._writers import table_writer
from aspectkit.pipeline.runtime._cluster import Cluster, in_order
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import progress


def submission_path(out: Path, test: Path) -> Path:
    return out / "submissions" / f"submission_{stem_of(test)}.csv"


def write_submission(
    path: Path,
    test: Table,
    settings: Data,
    schema: AspectSchema,
    label: Callable[[Sequence[str]], np.ndarray],
    cluster: Cluster | None = None,
) -> None:
    """`label` gets the reviews in order, some at a time. A test file without ids is numbered from 0."""
    text, ids, done = text_column(test, settings.text_column), id_column(test, settings.id_column), 0
    with (
        progress(f"Predicting {Path(test.source).name}", sum(1 for _ in test.rows())) as report,
        table_writer(path, ["id", "content", *schema.aspects], guard=False) as write,
    ):
        for rows, found in in_order(label, parts_of(test, text), cluster):
            for cells, labels in zip(rows, found, strict=True):
                write([done if ids is None else cells[ids], cells[text], *(schema.classes[n] for n in labels)])
                done += 1
            report(done)


def check_submission(path: Path, test_path: Path) -> int:
    """Raise on the first departure from the official form; otherwise return the number of rows."""
    submission, test = open_table(path, encoding="utf-8"), open_table(test_path)
    header = ["id", "content", *OFFICIAL.aspects]
    with path.open("rb") as file:
        first = file.readline(4096)
    if not first.startswith(codecs.BOM_UTF8):
        raise InputError(f"{path}: the file must start with the UTF-8 byte order mark.")
    for position, (found, wanted) in enumerate(zip_longest(submission.columns, header), 1):
        if found != wanted:
            raise InputError(f"{path}, row 1, column {position}: expected {wanted or 'nothing'}, found {found}.")
    if first != codecs.BOM_UTF8 + ",".join(header).encode() + b"\n":
        raise InputError(f"{path}, row 1: the header must be unquoted, separated by commas, and end in LF, not CRLF.")
    ids, count = id_column(test), 0
    for count, (ours, theirs) in enumerate(zip_longest(submission.rows(), test.rows()), 1):
        if ours is None or theirs is None:
            raise InputError(f"{path}: {'fewer' if theirs else 'more'} rows than {test_path}, from review {count} on.")
        (number, cells), wanted = ours, str(count - 1) if ids is None else as_text(theirs[1][ids])
        if cells[0] != wanted:
            raise InputError(f"{path}, row {number}, column 'id': {cells[0]!r} where {test_path} has {wanted!r}.")
        for aspect, cell in zip(OFFICIAL.aspects, cells[2:], strict=True):
            if cell not in OFFICIAL.classes:
                raise InputError(f"{path}, row {number}, column {aspect!r}: {cell!r} is not -2, -1, 0 or 1.")
    return count
