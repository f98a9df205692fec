"""All that training from a description is given, checked before anything slow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._description import Description, read_description
from aspectkit.features.tables._columns import reviews, text_column
from aspectkit.features.tables._ratings import rating_column, stars
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import TrainingData, open_file, read_training
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.weak._true_labels import as_described
from aspectkit.support._console import note

FEWEST_REVIEWS = 50
_FEW_REVIEWS = 500


@dataclass(frozen=True)
class Brief:
    """`ratings` has each distinct review with its mean stars, or NaN. `labelled` has the description's schema."""

    description: Description
    ratings: dict[str, float]
    text_column: str
    labelled: TrainingData | None


def _read_labelled(
    description: Description, tables: Sequence[Table], valid: Table | None, settings: Data
) -> TrainingData | None:
    if tables:
        corpus, held, column = read_training(tables, valid, settings)
        return TrainingData(as_described(corpus, description), held and as_described(held, description), column)
    if valid:
        raise InputError(
            f"{valid.source}: a validation file needs a labelled file beside it. "
            "Give it as the labelled file, or to `aspectkit evaluate` afterwards."
        )
    return None


def _read_unlabelled(table: Table, column: int) -> list[tuple[str, int | None]]:
    texts = list(reviews(table, column))
    note(f"Read {len(texts):,} unlabelled reviews from {table.source}, column {table.columns[column]!r}")
    rating = rating_column(table)
    if rating is None:
        return [(text, None) for text in texts]
    note(f"Star ratings: column {table.columns[rating]!r}")
    return list(zip(texts, stars(table, rating), strict=True))


def _mean_ratings(rated: Sequence[tuple[str, int | None]]) -> dict[str, float]:
    """In the texts' own order, so that the order of a file's rows changes nothing."""
    given: dict[str, list[int]] = {text: [] for text in sorted({text for text, _ in rated}) if text.strip()}
    for text, rating in rated:
        if rating and text in given:
            given[text].append(rating)
    return {text: sum(ratings) / len(ratings) if ratings else np.nan for text, ratings in given.items()}


def read_brief(
    description: Description,
    unlabelled: Sequence[Table],
    labelled: Sequence[Table],
    valid: Table | None,
    settings: Data,
) -> Brief:
    """Labels in the `unlabelled` tables are never read."""
    true_labels = _read_labelled(description, labelled, valid, settings)
    column_name = true_labels.text_column if true_labels else None
    rated: list[tuple[str, int | None]] = [(text, None) for text in true_labels.train.texts] if true_labels else []
    for table in unlabelled:
        column = text_column(table, settings.text_column if len(table.columns) > 1 else None, column_name)
        column_name = column_name or table.columns[column]
        rated += _read_unlabelled(table, column)
    ratings = _mean_ratings(rated)
    if column_name is None:
        raise InputError("a description needs reviews to learn from. Give a file of them with --unlabelled.")
    if len(ratings) < FEWEST_REVIEWS:
        sources = ", ".join(table.source for table in (*labelled, *unlabelled))
        raise InputError(
            f"{sources}: too little text. There are {len(ratings)} different reviews, and a description needs at "
            f"least {FEWEST_REVIEWS}; a few thousand do much better."
        )
    if len(ratings) < _FEW_REVIEWS:
        note(f"Warning: only {len(ratings)} different reviews. Expect a rough model; a few thousand do much better.")
    return Brief(description, ratings, column_name, true_labels)


def open_brief(
    describe: str | Path, unlabelled: Sequence[Path], labelled: Sequence[Path], valid: Path | None, settings: Data
) -> Brief:
    description = read_description(describe)
    # Beside a labelled file, the sheet that is named is that file's.
    for_unlabelled = settings.model_copy(update={"sheet": None}) if labelled else settings
    return read_brief(
        description,
        [open_file(path, for_unlabelled) for path in unlabelled],
        [open_file(path, settings) for path in labelled],
        open_file(valid, settings) if valid else None,
        settings,
    )
