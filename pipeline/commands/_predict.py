"""`aspectkit predict`: streams a table through a model.

The results for each part of the rows are kept in a hidden folder beside the output until that is whole. A rerun
writes the output afresh, but computes only the parts that are missing or have changed.
"""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.tables._columns import checked_review, parts_of, text_choice, text_column
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._reader import kind_of
from aspectkit.features.tables._table import Table, as_text
from aspectkit.features.tables._writers import XLSX_CHARACTERS, XLSX_ROWS, check_output_name, table_writer
from aspectkit.features.text._profile import TextProfile
from aspectkit.pipeline.commands._memory import Memory
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.models.aspects._clause_model import ClauseModel
from aspectkit.pipeline.models.onnx._exported import ExportedModel
from aspectkit.pipeline.runtime._cluster import Cluster, in_order
from aspectkit.pipeline.runtime._workers import LocalWorkers, cores
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import Portable, find_model, read_system
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._predictions import READ, gold_name
from aspectkit.pipeline.tasks.label_sets._output import in_sentences
from aspectkit.support._console import note, progress
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import FORMATS, digest, read_arrays, workspace, write_arrays

_ROWS_A_WORKER, _MOST_WORKERS = 4000, 8  # each worker must first start and load the model
_SAMPLED = 500  # reviews at least, which tell a file's language
_UNREAD = -1  # in place of a review's length

Part = tuple[list[list[Any]], list[str], list[str]]  # some rows, their reviews, and those of them that are new
Results = tuple[dict[str, np.ndarray], Path | None]  # predictions, and the file that keeps them, if there is a spool


@dataclass(frozen=True)
class Extras:
    probabilities: bool = False
    evidence: bool = False
    formula_guard: bool = True


def open_reviews(source: Path, settings: Data, system: System[Any]) -> Table:
    """A model that learnt from several columns of text joins the same ones again."""
    return with_joined_text(open_file(source, settings), settings.text_column or system.text_column)


def warn_if_unlike(profile: TextProfile | None, texts: Sequence[str], source: str) -> None:
    if differences := profile and profile.differences(texts):
        note(f"Warning: the reviews in {source} are unlike the model's training text: {'; '.join(differences)}.")
        note("Its scores may not hold for them. To check, label some from `aspectkit suggest --random`.")


def check_reviews(table: Table, settings: Data, system: System[Any]) -> tuple[int, np.ndarray]:
    """The review column, and the length of each of its reviews, or -1 for one that the model cannot read."""
    column = text_column(table, settings.text_column, system.text_column)
    if settings.id_column:
        table.index(settings.id_column)
    lengths: list[int] = []
    sample: list[str] = []  # every `step`th review
    step = 1
    for number, cells in table.rows():
        place = f"{table.source}, row {number}, column {table.columns[column]!r}"
        text = review_text(checked_review(cells[column], place))
        system.task.check_text(text, place)
        if len(sample) == 2 * _SAMPLED:
            sample, step = sample[::2], 2 * step
        if len(lengths) % step == 0:
            sample.append(text)
        lengths.append(0 if text.isspace() else len(text) if system.reads(text) else _UNREAD)
    note(f"Reviews: {text_choice(table, column)}, {len(lengths):,} rows")
    if lengths and not any(lengths):
        note("Warning: every review is blank, so nothing is mentioned. If they are elsewhere, give --text-column.")
    if unread := lengths.count(_UNREAD):
        system.refuse_foreign(sample, table.source)
        note(f"{unread:,} reviews are in a language that the model cannot read, and get no verdict.")
    warn_if_unlike(system.profile, table.sample[column], table.source)
    return column, np.array(lengths, dtype=np.int32)


def _without_earlier(table: Table, system: System[Any]) -> Table:
    if not (dropped := system.task.predictions.earlier_columns(table) | {table.find(READ)} - {None}):
        return table
    note(f"{len(dropped):,} columns of earlier probabilities and evidence are left out of the new file")
    return table.reshaped(dropped)


def _output_columns(
    table: Table, labels: Sequence[str], added: Sequence[str], text: int
) -> tuple[list[str], list[int]]:
    """The output's header, and the place in it of each column of `labels` and each `added` one."""
    columns = list(table.columns)
    present = {index: name for name in labels if (index := table.find(name)) is not None}
    filled = (
        {index for _, cells in table.rows() for index in present if as_text(cells[index]).strip()} if present else ()
    )
    for index in filled:
        columns[index] = gold_name(present[index], columns)
    places = []
    for name in (*labels, *added):
        place = table.find(name)
        if place is None or place in filled or place == text:
            place = len(columns)
            columns.append(name)
        places.append(place)
    return columns, places


def _placed(cells: list[Any], new: list[Any], places: list[int], width: int) -> list[Any]:
    whole = [*cells, *[None] * (width - len(cells))]
    for place, cell in zip(places, new, strict=True):
        whole[place] = cell
    return whole


def _results(model: Portable, extras: Extras, spool: Path | None, cache: Path | None, texts: list[str]) -> Results:
    key = digest(FORMATS["prediction"], model.fingerprint, extras.probabilities, extras.evidence, texts)
    file = spool and spool / f"{key}.npz"
    if file and file.is_file():
        return read_arrays(file), file
    system = replace(model.system, profile=None)  # the texts' language has been checked
    results = system.predict(texts, extras.probabilities, extras.evidence, cache).to_arrays()
    if file:
        write_arrays(file, **results)
    return results, file


@contextmanager
def _local_workers(model: Portable, table: Table) -> Iterator[LocalWorkers | None]:
    """Much of the time of a clause network or an exported model goes on Python, which threads cannot share out.

    The workers open the model at once, while this process checks the file.
    """
    quick = all(isinstance(member, ExportedModel | ClauseModel) for member in model.system.members.values())
    most_rows = min(cores(), _MOST_WORKERS) * _ROWS_A_WORKER if quick else 0
    if (jobs := sum(1 for _ in islice(table.rows(), most_rows)) // _ROWS_A_WORKER) < 2:
        yield None
        return
    with LocalWorkers(jobs, cores() // jobs) as pool:
        for _ in range(jobs):
            pool.submit(_results, model, Extras(), None, None, [])
        yield pool


def predict_file(
    model: Path, source: Path, out: Path, settings: Data, extras: Extras, device: str, address: str | None
) -> int:
    """Returns the number of rows. `address` is that of a Ray cluster."""
    check_output_name(out)
    output = OutputFiles(out, inputs=[source])
    table = open_file(source, settings)
    with workspace(out) as spool, output.replacing() as (draft,):
        return write_predictions(model, table, draft, settings, extras, device, address=address, spool=spool)


def _refuse_too_large_for_a_sheet(out: Path, lengths: np.ndarray, source: str) -> None:
    longest = lengths.max(initial=0)
    if kind_of(out) == ".xlsx" and (len(lengths) > XLSX_ROWS or longest > XLSX_CHARACTERS):
        raise InputError(
            f"{out.name}: a sheet holds {XLSX_ROWS:,} rows of {XLSX_CHARACTERS:,} characters, and {source} has "
            f"{len(lengths):,} of up to {longest:,}. Write .csv or .jsonl instead."
        )


def _questions(
    table: Table, column: int, lengths: np.ndarray, memory: Memory | None
) -> Iterator[tuple[Part, list[str]]]:
    """Each part, with the texts for the model. One that it cannot read goes as a blank."""
    remaining = iter(lengths.tolist())
    for rows, texts in parts_of(table, column):
        unread = {text for text, length in zip(texts, remaining, strict=False) if length == _UNREAD}
        asked = memory.unknown(texts) if memory else texts
        yield (rows, texts, asked), ["" if text in unread else text for text in asked]


def _answered(
    system: System[Any],
    parts: Iterator[tuple[Part, Results]],
    column: int,
    lengths: np.ndarray,
    as_lists: bool,
    memory: Memory | None,
    spool: Path | None,
) -> Generator[tuple[list[Any], list[Any]], None, None]:
    """Each row, with its new cells. Its review is the text that was read, which the evidence's offsets fit."""
    marks_unread = _UNREAD in lengths
    earlier = set(spool.iterdir() if spool else ())
    done = reused = 0
    with progress("Predicting", len(lengths)) as report:
        for (rows, texts, asked), (results, file) in parts:
            answers = system.predictions(asked, **results).to_rows(as_lists) if asked else []
            if memory:
                memory.keep(asked, answers)
                answers = list(map(memory.recall, texts))
            for cells, text, answer in zip(rows, texts, answers, strict=True):
                if text and text != as_text(cells[column]):
                    cells = [*cells[:column], text, *cells[column + 1 :]]
                yield cells, [*answer, "no" if lengths[done] == _UNREAD else None] if marks_unread else answer
                done += 1
            reused += len(rows) if file in earlier else 0
            report(done)
    if reused := memory.recalled if memory else reused:
        note(f"{reused:,} rows had been predicted already")


def write_predictions(
    model: Path,
    source: Table,
    out: Path,
    settings: Data,
    extras: Extras,
    device: str,
    *,
    address: str | None = None,
    memory: Memory | None = None,
    spool: Path | None = None,
    cache: Path | None = None,
) -> int:
    """`out` is a draft. What `memory` or `spool` holds is not computed again, and `cache` keeps vectors."""
    system = read_system(model, device)
    given = with_joined_text(source, settings.text_column or system.text_column)
    table = mention_table(given)
    as_lists = kind_of(out) == ".jsonl"
    nested = as_lists and table is not given
    table = _without_earlier(table, system)
    portable = Portable(system, find_model(model), device)
    workers = Cluster(address, out.parent, device, keep_workers=True) if address else _local_workers(portable, table)
    with workers as pool:
        column, lengths = check_reviews(table, settings, system)
        _refuse_too_large_for_a_sheet(out, lengths, table.source)
        labels, added = system.predict([], extras.probabilities, extras.evidence).columns()
        added += [READ] * (_UNREAD in lengths)
        columns, places = _output_columns(table, labels, added, column)
        compute = partial(_results, portable, extras, spool, cache)
        parts = in_order(compute, _questions(table, column, lengths, memory), pool)
        with (
            table_writer(out, given.columns if nested else columns, guard=extras.formula_guard) as write,
            closing(_answered(system, parts, column, lengths, as_lists, memory, spool)) as pairs,
        ):
            whole = (_placed(cells, new, places, len(columns)) for cells, new in pairs)
            for cells in in_sentences(given, [*labels, *added], (new for _, new in pairs)) if nested else whole:
                write(cells)
    return len(lengths)
