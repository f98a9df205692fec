"""All that training from a description is given, checked before anything slow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._description import Description, read_description
from aspectkit.features.tables._ratings import rating_column, stars
from aspectkit.features.tables._table import Table
from aspectkit.pipeline.data._loading import TrainingData, open_file, read_training, unlabelled_reviews
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.weak._true_labels import as_described
from aspectkit.support._console import note

FEWEST_REVIEWS = 50
_FEW_REVIEWS = 500

Rated = tuple[str, float]  # a review with its stars, or NaN


@dataclass(frozen=True)
class Brief:
    """`ratings` has each distinct review with its mean stars, or NaN. `labelled` has the description's schema."""

    description: Description
    ratings: dict[str, float]
    text_column: str
    labelled: TrainingData | None


def read_true_labels(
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


def _with_stars(texts: list[str], table: Table) -> list[Rated]:
    rating = rating_column(table)
    if rating is None:
        return [(text, np.nan) for text in texts]
    note(f"Star ratings: column {table.columns[rating]!r}")
    return [(text, count or np.nan) for text, count in zip(texts, stars(table, rating), strict=True)]


def _mean_ratings(rated: Sequence[Rated]) -> dict[str, float]:
    """In the texts' own order, so that the order of a file's rows changes nothing."""
    given: dict[str, list[float]] = {text: [] for text in sorted({text for text, _ in rated}) if text.strip()}
    for text, rating in rated:
        if text in given and not np.isnan(rating):
            given[text].append(rating)
    return {text: sum(ratings) / len(ratings) if ratings else np.nan for text, ratings in given.items()}


def brief_of(
    description: Description, rated: Sequence[Rated], column: str, labelled: TrainingData | None, source: str
) -> Brief:
    """`column` is the name of the reviews' column, and `source` what a refusal calls them."""
    ratings = _mean_ratings([*rated, *((text, np.nan) for text in (labelled.train.texts if labelled else ()))])
    if len(ratings) < FEWEST_REVIEWS:
        raise InputError(
            f"{source}: too little text. There are {len(ratings)} different reviews, and a description needs at "
            f"least {FEWEST_REVIEWS}; a few thousand do much better."
        )
    if len(ratings) < _FEW_REVIEWS:
        note(f"Warning: only {len(ratings)} different reviews. Expect a rough model; a few thousand do much better.")
    return Brief(description, ratings, column, labelled)


def read_brief(
    description: Description,
    unlabelled: Sequence[Table],
    labelled: Sequence[Table],
    valid: Table | None,
    settings: Data,
) -> Brief:
    """Labels in the `unlabelled` tables are never read."""
    true_labels = read_true_labels(description, labelled, valid, settings)
    column_name = true_labels.text_column if true_labels else None
    rated = []
    for table in unlabelled:
        texts, column = unlabelled_reviews(table, settings, column_name)
        column_name = column_name or column
        rated += _with_stars(texts, table)
    if column_name is None:
        raise InputError("a description needs reviews to learn from. Give a file of them with --unlabelled.")
    sources = ", ".join(table.source for table in (*labelled, *unlabelled))
    return brief_of(description, rated, column_name, true_labels, sources)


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
