"""`aspectkit suggest`: which reviews to label next."""

import heapq
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import SUGGESTIONS
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.tables._columns import parts_of
from aspectkit.features.tables._writers import XLSX_CHARACTERS, table_writer
from aspectkit.pipeline.commands._predict import check_reviews
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import find_model, read_aspect_system
from aspectkit.pipeline.tasks._held_out import HeldOut
from aspectkit.support._console import progress
from aspectkit.support._storage import digest, refuse_overwriting


def usefulness(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How much a review is likely to teach: its doubt about each class, weighed by how few `labels` that class has.

    Macro-F1 counts a rare class as much as a common one, so a likely example of a rare class is worth most.
    """
    counts = (labels[..., None] == np.arange(probabilities.shape[-1])).sum(0)
    return (probabilities * (1 - probabilities) / (counts + 5)).sum((1, 2))


def suggest_file(model: Path, source: Path, out: Path, count: int, settings: Data, device: str = "auto") -> int:
    if out.suffix.lower() != ".xlsx":
        raise InputError(f"{out}: drop-downs need a workbook, so the name must end in .xlsx.")
    refuse_overwriting(out, source)
    if out.exists():
        raise InputError(f"{out}: this exists and may hold labels, so it is left alone. Choose another --out.")
    system, held = read_aspect_system(model, device, "`suggest`"), HeldOut.load(find_model(model))
    schema = system.schema
    table = open_file(source, settings)
    column, total, _ = check_reviews(table, settings, system)
    labelled, done = {key.decode() for key in held.keys}, 0
    best: list[tuple[float, int, str, list[Any], list[int]]] = []
    with progress("Ranking", total) as report:
        for rows, texts in parts_of(table, column):
            probabilities, taken = system.probabilities(texts), {entry[2] for entry in best}
            labels, merits = system.decision.labels(probabilities).tolist(), usefulness(probabilities, held.labels)
            for row, text in enumerate(texts):
                if text.strip() and len(text) <= XLSX_CHARACTERS and text not in taken and digest(text) not in labelled:
                    taken.add(text)
                    entry = (float(merits[row]), -done - row, text, rows[row], labels[row])
                    (heapq.heappush if len(best) < count else heapq.heappushpop)(best, entry)
            done += len(rows)
            report(done)
    if not best:
        raise InputError(f"{source}: every review here is empty or already labelled.")

    # The aspect cells stay blank, so that a row that nobody has looked at is never taken for labelled.
    replaced = {column, *(table.find(name) for name in (*schema.aspects, SUGGESTIONS, system.text_column))}
    kept = [index for index in range(len(table.columns)) if index not in replaced]
    columns = [*(table.columns[index] for index in kept), system.text_column, SUGGESTIONS, *schema.aspects]
    words = [word for word in schema.classes if word]
    with table_writer(out, columns, choices=dict.fromkeys(range(len(kept) + 2, len(columns)), words)) as write:
        for _, _, text, cells, found in sorted(best, reverse=True):
            hints = [
                f"{name}: {schema.classes[n]}" for name, n in zip(schema.aspects, found, strict=True) if n != ABSENT
            ]
            write([*(cells[index] for index in kept), text, "\n".join(hints)])
    return len(best)
