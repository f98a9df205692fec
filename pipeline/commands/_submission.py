"""A competition's test file, and its submission: writing one, and checking one against the other."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import ABSENT, OFFICIAL
from aspectkit.features.tables._columns import id_column, reviews, text_column
from aspectkit.features.tables._reader import open_table, stem_of
from aspectkit.features.tables._table import Row, Table, as_text, table_of
from aspectkit.features.tables._writers import table_writer
from aspectkit.pipeline.commands._evaluate import evaluate, scoring_settings
from aspectkit.pipeline.commands._form import Form, find_form
from aspectkit.pipeline.data._data_folder import files_beside
from aspectkit.pipeline.data._loading import open_file, read_files
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks._matching import same_review
from aspectkit.support._console import silenced
from aspectkit.support._storage import digest_each


@dataclass(frozen=True)
class Questions:
    """The reviews of a test file. `ids` and `contents` are its own cells, and `texts` what a model reads.

    `scoring` says how to read its labels, if it has any. Making one raises whatever prediction or scoring would later.
    """

    path: Path
    table: Table
    form: Form
    scoring: Data | None
    ids: list[str] | None
    contents: list[str]
    texts: list[str]

    @classmethod
    def read(cls, path: Path, settings: Data, form: Form) -> "Questions":
        table = open_file(path, settings)
        text, ids = text_column(table, settings.text_column), id_column(table, settings.id_column)
        if ids is None and form.id is not None:
            ids = table.find(form.columns[form.id])
        if ids is None and form.first_id:
            distinct = {column: cells for column, cells in enumerate(table.sample) if len(set(cells)) == len(cells)}
            ids = next((column for column, cells in distinct.items() if form.first_id in cells), None)
        names = None if ids is None else [as_text(cells[ids]) for _, cells in table.rows()]
        contents = [as_text(cells[text]) for _, cells in table.rows()]
        if not contents:
            raise InputError(f"{path}: there is a header but no rows.")
        scoring = scoring_settings(table, form.schema.aspects, settings)
        return cls(path, table, form, scoring, names, contents, list(reviews(table, text)))

    @property
    def characters(self) -> int:
        return sum(map(len, self.texts))

    @cached_property
    def key(self) -> str:
        return digest_each(self.texts)

    @cached_property
    def names(self) -> list[str]:
        """The ids, or else row numbers."""
        return self.ids or [str(row + (self.form.first_id == "1")) for row in range(len(self.texts))]

    @cached_property
    def answered(self) -> Sequence[int]:
        """The rows that a submission answers. A long test file repeats a review for each of its opinions."""
        if self.form.aspect is None:
            return range(len(self.texts))
        first: dict[str, int] = {}
        for row, name in enumerate(self.ids or self.contents):
            first.setdefault(name, row)
        return list(first.values())

    def submission(self, out: Path) -> Path:
        return out / "submissions" / f"submission_{stem_of(self.path)}{self.form.suffix}"

    def write(self, path: Path, labels: np.ndarray) -> None:
        """A wide form's other columns are the test file's. A long form's speak of one opinion, and stay blank."""
        form = self.form
        found = {column: self.table.find(name) for column, name in form.other_columns.items() if form.aspect is None}
        copied = {column: source for column, source in found.items() if source is not None}
        answered = set(self.answered)
        with table_writer(path, form.columns, guard=False, bom=form.bom) as write:
            for row, (_, cells) in enumerate(self.table.rows()):
                own = {form.id: self.names[row], form.text: self.contents[row]}
                own |= {column: cells[source] for column, source in copied.items()}
                for line in form.rows(own, labels[row].tolist()) if row in answered else ():
                    write(line)

    def card(self, labels: np.ndarray) -> dict[str, Any] | None:
        """The scores of these labels, if the file has its own."""
        if not self.scoring:
            return None
        plain = Form.plain(self.form.schema)
        words = np.array(plain.words, dtype=object)[labels].tolist()
        ids = self.ids or map(str, range(len(words)))
        rows = [[name, content, *row] for name, content, row in zip(ids, self.contents, words, strict=True)]
        return evaluate(self.path, table_of(f"the predictions for {self.path}", plain.columns, rows), self.scoring)


def _check_header(path: Path, submission: Table, form: Form) -> None:
    is_official = form == Form.plain(OFFICIAL)
    with path.open("rb") as file:
        first = file.readline(4096)
    if is_official and not first.startswith(codecs.BOM_UTF8):
        raise InputError(f"{path}: the file must start with the UTF-8 byte order mark.")
    for position, (found, wanted) in enumerate(zip_longest(submission.columns, form.columns), 1):
        if found != wanted:
            raise InputError(f"{path}, row 1, column {position}: expected {wanted or 'nothing'}, found {found}.")
    if is_official and first != codecs.BOM_UTF8 + ",".join(form.columns).encode() + b"\n":
        raise InputError(f"{path}, row 1: the header must be unquoted, separated by commas, and end in LF, not CRLF.")


def _check_labels(place: str, cells: list[Any], form: Form) -> None:
    allowed = dict.fromkeys(form.label_columns, form.words)
    if form.aspect is not None:
        if not as_text(cells[form.aspect]) and not form.always_mentions:
            return
        words = form.words if form.lists_all else form.words[ABSENT + 1 :]
        allowed = {form.aspect: form.schema.aspects} | dict.fromkeys(allowed, words)
    for column, words in allowed.items():
        if (cell := as_text(cells[column])) not in words:
            choices = ", ".join(word or "a blank" for word in words)
            raise InputError(f"{place}, column {form.columns[column]!r}: {cell!r} is not one of {choices}.")


def _check_against(path: Path, test: Questions) -> None:
    """Raise on the first departure from the form or from the test file."""
    form, submission = test.form, open_table(path, encoding="utf-8")
    _check_header(path, submission, form)

    if form.joiner:  # checked as a long form, with the aspect in a third column
        names = "|".join(map(re.escape, form.schema.aspects))
        pattern = re.compile(f"(.*?)(?:{re.escape(form.joiner)}({names}))?", re.DOTALL)
        split = ((pattern.fullmatch(as_text(name)), label) for _, (name, label) in submission.rows())
        parted = [[row[1], label, row[2]] for row, label in split if row]
        form = replace(form, columns=(*form.columns, "aspect"), aspect=2, always_mentions=True)
        submission = Table(submission.source, form.columns, lambda: enumerate(parted, 2))

    def review_of(row: Row) -> object:
        known_by = form.id if form.id is not None else form.text
        return row[0] if form.aspect is None or known_by is None else row[1][known_by]

    answers = (list(rows) for _, rows in groupby(submission.rows(), review_of))
    for count, (rows, asked) in enumerate(zip_longest(answers, test.answered), 1):
        if rows is None or asked is None:
            raise InputError(f"{path}: {'more' if rows else 'fewer'} rows than {test.path}, from review {count} on.")
        if form.lists_all and len(rows) != len(form.schema.aspects):
            raise InputError(f"{path}, row {rows[0][0]}: this review needs one row for each aspect.")
        for number, cells in rows:
            place = f"{path}, row {number}"
            if form.id is not None and (name := as_text(cells[form.id])) != test.names[asked]:
                column = form.columns[form.id]
                raise InputError(f"{place}, column {column!r}: {name!r} where {test.path} has {test.names[asked]!r}.")
            if form.text is not None and not same_review(as_text(cells[form.text]), test.contents[asked]):
                raise InputError(f"{place}: the reviews differ from those of {test.path}. Is it another file's?")
            _check_labels(place, cells, form)


def check(path: Path, test_path: Path, sample: Path | None, settings: Data) -> str:
    """The form is that of the files beside the test file, and without those the official one. Returns the verdict."""
    schema, training = OFFICIAL, None
    if files := files_beside(test_path):
        with silenced():
            learnt = read_files([files.train], files.valid, [], settings).train.schema
        schema = require_aspects(learnt, f"{files.train}: these are label sets, and submissions are of aspects.")
        training, sample = files.train, sample or files.sample_submission
    test = Questions.read(test_path, settings, find_form(schema, training, sample, settings))
    _check_against(path, test)
    form = (
        "the official form" if test.form == Form.plain(OFFICIAL) else f"the form of {test.form.source or 'its aspects'}"
    )
    return f"{path}: {len(test.answered):,} {'rows' if test.form.aspect is None else 'reviews'} in {form}"
