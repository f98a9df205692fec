"""`aspectkit suggest`: a workbook of the reviews to label next."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import SUGGESTIONS
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.tables._columns import parts_of, reviews
from aspectkit.features.tables._table import Table, as_text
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


@dataclass(frozen=True)
class _Offer:
    """A row of the file, and the model's guesses in words."""

    cells: list[Any]
    guesses: str = ""


def usefulness(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How much a review is likely to teach: its doubt about each class, weighed by how few `labels` that class has.

    Macro-F1 counts a rare class as much as a common one, so a likely example of a rare class is worth most.
    """
    counts = (labels[..., None] == np.arange(probabilities.shape[-1])).sum(0)
    return (probabilities * (1 - probabilities) / (counts + _SMOOTHING)).sum((1, 2))


def suggest_file(
    model: Path, source: Path, out: Path, count: int, settings: Data, device: str = "auto", random: bool = False
) -> int:
    if out.suffix.lower() != ".xlsx":
        raise InputError(f"{out}: drop-downs need a workbook, so the name must end in .xlsx.")
    output = OutputFiles(out, inputs=[source])
    system = read_aspect_system(model, device, "`suggest`")
    table = open_reviews(source, settings, system)
    column, lengths = check_reviews(table, settings, system)
    labelled = labelled_keys(model)

    def is_new(text: str) -> bool:
        return not is_empty(text) and len(text) <= XLSX_CHARACTERS and digest(text) not in labelled

    if random:
        offers = _at_random(find_model(model), table, column, is_new, count)
    else:
        offers = _most_useful(find_model(model), system, table, column, is_new, count, len(lengths))
    if not offers:
        raise InputError(f"{source}: every review here is empty or already labelled.")
    with output.replacing() as (draft,):
        _write_workbook(draft, system, table, column, offers)
    return len(offers)


def _at_random(model: Path, table: Table, column: int, is_new: Callable[[str], bool], count: int) -> list[_Offer]:
    """Every new review has the same chance, and no guess is shown that could sway the labels.

    The seed comes from the model, so that one which was trained on an earlier sample is checked on a fresh one.
    """
    positions = [position for position, text in enumerate(reviews(table, column)) if is_new(text)]
    seed = int(digest_files([model / MANIFEST]), 16)
    drawn = np.random.default_rng(seed).permutation(positions)[:count].tolist()
    wanted = set(drawn)
    rows = {position: cells for position, (_, cells) in enumerate(table.rows()) if position in wanted}
    return [_Offer(rows[position]) for position in drawn]


def _most_useful(
    model: Path, system: System, table: Table, column: int, is_new: Callable[[str], bool], count: int, total: int
) -> list[_Offer]:
    """The best new reviews first, each text once."""
    no_labels = np.zeros((0, len(system.schema.aspects)), int)
    known_labels = HeldOut.load(model).labels if (model / ARRAYS).is_file() else no_labels
    best: list[tuple[float, int, str, list[Any], list[int]]] = []
    done = 0
    with progress("Ranking", total) as report:
        for rows, texts in parts_of(table, column):
            probabilities = system.probabilities(texts)
            labels = system.decision.labels(probabilities).tolist()
            scores = usefulness(probabilities, known_labels).tolist()
            taken = {entry[2] for entry in best}
            for row, text in enumerate(texts):
                if text in taken or not is_new(text):
                    continue
                taken.add(text)
                heapq.heappush(best, (scores[row], -done - row, text, rows[row], labels[row]))
                if len(best) > count:
                    heapq.heappop(best)
            done += len(rows)
            report(done)
    return [_Offer(cells, _guesses(system, labels)) for *_, cells, labels in sorted(best, reverse=True)]


def _guesses(system: System, labels: list[int]) -> str:
    pairs = zip(system.schema.aspects, labels, strict=True)
    return "\n".join(f"{aspect}: {system.schema.classes[label]}" for aspect, label in pairs if label != ABSENT)


def _write_workbook(out: Path, system: System, table: Table, column: int, offers: list[_Offer]) -> None:
    """The aspect cells stay blank, so that a row that nobody has looked at is never taken for labelled."""
    schema = system.schema
    replaced = {column, *(table.find(name) for name in (*schema.aspects, SUGGESTIONS, system.text_column))}
    kept = [index for index in range(len(table.columns)) if index not in replaced]
    columns = [*(table.columns[index] for index in kept), system.text_column, SUGGESTIONS, *schema.aspects]
    words = [word for word in schema.classes if word]
    with table_writer(out, columns, choices=dict.fromkeys(range(len(kept) + 2, len(columns)), words)) as write:
        for offer in offers:
            write([*(offer.cells[index] for index in kept), as_text(offer.cells[column]), offer.guesses])
