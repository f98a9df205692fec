"""`aspectkit suggest`: a workbook of the reviews to label next."""

from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import SUGGESTIONS
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.tables._columns import parts_of, reviews
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._table import Table
from aspectkit.features.tables._writers import XLSX_CHARACTERS, table_writer
from aspectkit.pipeline.commands._predict import check_reviews, open_reviews
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model, labelled_keys, read_aspect_system
from aspectkit.pipeline.system._system import System, is_empty
from aspectkit.pipeline.tasks._held_out import ARRAYS, HeldOut
from aspectkit.support._console import progress
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import digest, digest_files

_SMOOTHING = 5  # added to each class's count of labels, which may be 0


def suggest_file(
    model: Path, source: Path, out: Path, count: int, settings: Data, device: str = "auto", random: bool = False
) -> int:
    if out.suffix.lower() != ".xlsx":
        raise InputError(f"{out}: drop-downs need a workbook, so the name must end in .xlsx.")
    output = OutputFiles(out, inputs=[source])
    system = read_aspect_system(model, device, "`suggest`")
    table = open_reviews(source, settings, system)
    column, lengths = check_reviews(table, settings, system)
    folder = find_model(model)
    new = _new_rows(table, column, labelled_keys(folder), distinct=not random)
    if not len(new):
        raise InputError(f"{source}: every review here is empty or already labelled.")
    if random:  # seeded by the model, so that one which has learnt from an earlier sample is checked on a fresh one
        chosen = np.random.default_rng(int(digest_files([folder / MANIFEST]), 16)).permutation(new)[:count]
    else:
        usefulness = _usefulness(folder, system, table, column, len(lengths))
        chosen = new[np.argsort(-usefulness[new], kind="stable")[:count]]
    wanted = set(chosen.tolist())
    rows = {position: cells for position, (_, cells) in enumerate(table.rows()) if position in wanted}
    with output.replacing() as (draft,):
        _write_workbook(draft, system, table, column, [rows[position] for position in chosen], guess=not random)
    return len(chosen)


def _new_rows(table: Table, column: int, labelled: set[str], distinct: bool) -> np.ndarray:
    """The positions of the reviews that fit a cell and that the model has not learnt from."""
    skipped = set(labelled)
    positions = []
    for position, text in enumerate(reviews(table, column)):
        if not is_empty(text) and len(text) <= XLSX_CHARACTERS and digest(text) not in skipped:
            positions.append(position)
            if distinct:
                skipped.add(digest(text))
    return np.array(positions)


def _usefulness(model: Path, system: System, table: Table, column: int, total: int) -> np.ndarray:
    """Each review's uncertainty about each class, weighed by how few labels that class has, as macro-F1 asks."""
    aspects, classes = system.schema.shape
    labels = HeldOut.load(model).labels if (model / ARRAYS).is_file() else np.zeros((0, aspects))
    counts = (labels[..., None] == np.arange(classes)).sum(0)
    scores: list[float] = []
    with progress("Ranking", total) as report:
        for _, texts in parts_of(table, column):
            probabilities = system.probabilities(texts)
            scores += (probabilities * (1 - probabilities) / (counts + _SMOOTHING)).sum((1, 2)).tolist()
            report(len(scores))
    return np.array(scores)


def _write_workbook(out: Path, system: System, table: Table, column: int, rows: list[list[Any]], guess: bool) -> None:
    """The aspect cells stay blank, so that a row that nobody has looked at is never taken for labelled."""
    schema = system.schema
    replaced = {column, *(table.find(name) for name in (*schema.aspects, SUGGESTIONS, system.text_column))}
    kept = [index for index in range(len(table.columns)) if index not in replaced]
    columns = [*(table.columns[index] for index in kept), system.text_column, SUGGESTIONS, *schema.aspects]
    words = [word for word in schema.classes if word]
    texts = [review_text(cells[column]) for cells in rows]
    guesses = system.labels(texts) if guess else np.full((len(rows), len(schema.aspects)), ABSENT)
    with table_writer(out, columns, choices=dict.fromkeys(range(len(kept) + 2, len(columns)), words)) as write:
        for cells, text, labels in zip(rows, texts, guesses, strict=True):
            pairs = zip(schema.aspects, labels, strict=True)
            shown = "\n".join(f"{aspect}: {schema.classes[label]}" for aspect, label in pairs if label != ABSENT)
            write([*(cells[index] for index in kept), text, shown])
