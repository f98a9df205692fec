"""`aspectkit predict`: streams a table through a model.

The results for each part of the rows are kept in a hidden folder beside the output until that is whole. A rerun
writes the output afresh, but computes only the parts that are missing or have changed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features._aspect_columns import evidence_columns, probability_columns
from aspectkit.features._columns import parts_of, reviews, text_column
from aspectkit.features._console import note, progress
from aspectkit.features._reader import kind_of
from aspectkit.features._schema import AspectSchema
from aspectkit.features._storage import (
    FORMATS,
    digest,
    read_arrays,
    refuse_overwriting,
    workspace,
    write_arrays,
)
from aspectkit.features._table import Table, as_text
from aspectkit.features._writers import XLSX_CHARACTERS, XLSX_ROWS, check_output_name, label_cell, table_writer
from aspectkit.pipeline._cluster import Cluster, in_order
from aspectkit.pipeline._config import Data
from aspectkit.pipeline._loading import open_file
from aspectkit.pipeline._saved_model import Portable, find_model, read_system
from aspectkit.pipeline._system import System
from aspectkit.pipeline._workers import LocalWorkers, cores
from aspectkit.pipeline.models._exported import ExportedModel

_ROWS_A_WORKER, _MOST_WORKERS = 4000, 8


@dataclass(frozen=True)
class Extras:
    probabilities: bool = False
    evidence: bool = False
    formula_guard: bool = True


def open_reviews(source: Path, settings: Data, system: System) -> tuple[Table, int, int, int]:
    """The table, its review column, and the count and longest length of its reviews, all of which have been checked."""
    table = open_file(source, settings)
    column = text_column(table, settings.text_column, system.text_column)
    if settings.id_column:
        table.index(settings.id_column)
    count = longest = 0
    for text in reviews(table, column):
        count, longest = count + 1, max(longest, len(text))
    note(f"Reviews: column {table.columns[column]!r}, {count:,} rows")
    return table, column, count, longest


def _output_columns(table: Table, schema: AspectSchema, added: Sequence[str], text: int) -> tuple[list[str], list[int]]:
    """The output's header, and the place in it of each aspect and each `added` column."""
    columns = list(table.columns)
    present = {index: aspect for aspect in schema.aspects if (index := table.find(aspect)) is not None}
    filled = (
        {index for _, cells in table.rows() for index in present if as_text(cells[index]).strip()} if present else ()
    )
    for index in filled:
        names = (f"{present[index]}_gold" + f"_{n}" * (n > 1) for n in range(1, len(columns) + 2))
        columns[index] = next(name for name in names if name not in columns)
    places = []
    for name in (*schema.aspects, *added):
        place = table.find(name)
        if place is None or place in filled or place == text:
            place = len(columns)
            columns.append(name)
        places.append(place)
    return columns, places


def _compute(system: System, texts: list[str], extras: Extras) -> dict[str, np.ndarray]:
    probabilities = system.probabilities(texts)
    results = {"labels": system.decision.labels(probabilities).astype(np.int8)}
    if extras.probabilities:
        results["probabilities"] = probabilities.astype(np.float32)
    if extras.evidence:
        results["spans"] = np.full((*results["labels"].shape, 2), -1, dtype=np.int32)
        for row, found in enumerate(system.evidence(texts, results["labels"])):
            for aspect, span in found.items():
                results["spans"][row, aspect] = span
    return results


def _results(model: Portable, extras: Extras, spool: Path, texts: list[str]) -> tuple[dict[str, np.ndarray], bool]:
    """With whether an earlier run had computed them."""
    key = digest(FORMATS["prediction"], model.fingerprint, extras.probabilities, extras.evidence, texts)
    if (file := spool / f"{key}.npz").is_file():
        return read_arrays(file), True
    write_arrays(file, **(results := _compute(model.system, texts, extras)))
    return results, False


def _new_cells(results: dict[str, np.ndarray], texts: list[str], schema: AspectSchema) -> list[list[Any]]:
    words = [label_cell(word) for word in schema.classes]
    rows = [[words[label] for label in labels] for labels in results["labels"].tolist()]
    for position, (cells, text) in enumerate(zip(rows, texts, strict=True)):
        if "probabilities" in results:
            cells += results["probabilities"][position].ravel().astype(float).round(5).tolist()
        for start, end in results["spans"][position].tolist() if "spans" in results else ():
            cells += (None, None, None) if start < 0 else (text[start:end], start, end)
    return rows


def _local_workers(system: System, rows: int) -> LocalWorkers | None:
    """Much of an exported model's time goes on Python, which threads cannot share out."""
    jobs = min(cores(), rows // _ROWS_A_WORKER, _MOST_WORKERS)
    exported = all(isinstance(member, ExportedModel) for member in system.members.values())
    return LocalWorkers(jobs, cores() // jobs) if exported and jobs > 1 else None


def predict_file(
    model: Path, source: Path, out: Path, settings: Data, extras: Extras, device: str, address: str | None
) -> int:
    """`address` is that of a Ray cluster."""
    check_output_name(out)
    refuse_overwriting(out, source)
    system = read_system(model, device)
    table, column, count, longest = open_reviews(source, settings, system)
    if kind_of(out) == ".xlsx" and (count > XLSX_ROWS or longest > XLSX_CHARACTERS):
        raise InputError(
            f"{out}: a sheet holds {XLSX_ROWS:,} rows of {XLSX_CHARACTERS:,} characters, and {source} has {count:,} of "
            f"up to {longest:,}. Write .csv or .jsonl instead."
        )
    schema = system.schema
    added = probability_columns(schema) * extras.probabilities + evidence_columns(schema) * extras.evidence
    columns, places = _output_columns(table, schema, added, column)
    portable = Portable(system, find_model(model), device)
    done = reused = 0
    with (
        workspace(out) as spool,
        progress("Predicting", count) as report,
        table_writer(out, columns, guard=extras.formula_guard, labels=places[: len(schema.aspects)]) as write,
    ):
        pool = Cluster(address, spool, gpu=device.startswith("cuda")) if address else _local_workers(system, count)
        work = partial(_results, portable, extras, spool)
        for rows, (results, found) in in_order(work, parts_of(table, column), pool):
            texts, reused = [as_text(cells[column]) for cells in rows], reused + found * len(rows)
            for cells, new in zip(rows, _new_cells(results, texts, schema), strict=True):
                whole = [*cells, *[None] * (len(columns) - len(cells))]
                for place, cell in zip(places, new, strict=True):
                    whole[place] = cell
                write(whole)
            done += len(rows)
            report(done)
    if reused:
        note(f"{reused:,} rows had been predicted already")
    return count
