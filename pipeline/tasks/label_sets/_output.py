"""What `predict` writes for label sets."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from aspectkit.features.corpora._label_columns import LABELS, joined
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.system._label_system import LabelSystem


def compute(system: LabelSystem, texts: list[str], all_ranked: bool, evidence: bool) -> dict[str, np.ndarray]:
    """As an array of bytes, to be kept like any other results."""
    return {"answers": np.frombuffer(json.dumps(system.answers(texts, all_ranked, evidence)).encode(), np.uint8)}


def new_cells(results: dict[str, np.ndarray], as_lists: bool) -> list[list[Any]]:
    rows = [list(answer.values()) for answer in json.loads(results["answers"].tobytes())]
    return rows if as_lists else [[joined(labels), *others] for labels, *others in rows]


def in_sentences(table: Table, names: list[str], answers: Iterator[list[Any]]) -> Iterator[list[Any]]:
    """A table of sentences, with each mention's `answers` put inside it. Its own labels are kept as gold."""
    column = table.index("mentions")

    def answered(mention: dict[str, Any], cells: list[Any]) -> dict[str, Any]:
        gold = (f"{LABELS}_gold" + f"_{n}" * (n > 1) for n in range(1, len(mention) + 2))
        kept = {next(name for name in gold if name not in mention): mention[LABELS]} if mention.get(LABELS) else {}
        return mention | kept | dict(zip(names, cells, strict=True))

    for _, cells in table.rows():
        mentions = list(map(answered, cells[column], islice(answers, len(cells[column]))))
        yield [*cells[:column], mentions, *cells[column + 1 :]]
