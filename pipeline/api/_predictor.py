"""The Python interface to training and prediction: `fit`, `load` and `Predictor`."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from aspectkit.errors import InputError
from aspectkit.features.labels._description import read_description
from aspectkit.features.labels._schema import LabelSchema, Schema
from aspectkit.features.tables._columns import checked_review, text_column
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._table import frame_table
from aspectkit.features.tables._writers import label_cell
from aspectkit.pipeline.data._loading import File
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan, merge
from aspectkit.pipeline.system._saved_model import find_model, read_system
from aspectkit.pipeline.system._snapshot import Snapshot
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._predictions import Part
from aspectkit.pipeline.training._data import read_for
from aspectkit.support._console import silenced

FilePath = str | os.PathLike[str]
Reviews: TypeAlias = str | Iterable[str] | pd.DataFrame
Unlabelled: TypeAlias = pd.DataFrame | FilePath | Iterable[str] | None


def _review_cells(frame: pd.DataFrame, named: str | None, remembered: str | None) -> pd.Series:
    """Under their column's name, which may be that of several that are joined."""
    head = with_joined_text(frame_table(frame.head(500)), named or remembered)
    column = text_column(head, named, remembered)
    name = head.columns[column]
    if column < frame.shape[1]:
        return frame.iloc[:, column].rename(name)
    joined = with_joined_text(frame_table(frame), name)
    return pd.Series([cells[column] for _, cells in joined.rows()], frame.index, object, name)


def review_texts(reviews: Reviews, named: str | None = None, remembered: str | None = None) -> pd.Series:
    """The reviews as plain text, under the index that they came with. A missing one is empty."""
    if isinstance(reviews, np.ndarray) and reviews.ndim == 2:
        reviews = pd.DataFrame(reviews)
    if isinstance(reviews, pd.DataFrame):
        cells = _review_cells(reviews, named, remembered)
    elif isinstance(reviews, pd.Series):
        cells = reviews
    elif isinstance(reviews, Iterable) and not isinstance(reviews, Mapping):
        cells = pd.Series([reviews] if isinstance(reviews, str | bytes) else list(reviews), dtype=object)
    else:
        raise InputError(f"reviews must be a string, strings or a DataFrame, not {type(reviews).__name__}.")
    cells = cells.astype(object).where(cells.notna(), "")
    texts = [review_text(checked_review(cell, f"review {number}")) for number, cell in enumerate(cells, 1)]
    return pd.Series(texts, cells.index, object, cells.name)


class Predictor:
    """A trained model, from `fit` or `load`.

    Each method takes one review, several, or a DataFrame, whose review column is found as in the command line.
    A model of label sets has no `aspects`, and its `classes` are the labels.
    """

    _system: System[Any]
    _write: Callable[[Path], None]

    def __init__(self) -> None:
        raise TypeError("a Predictor comes from aspectkit.fit or aspectkit.load")

    @staticmethod
    def _of(system: System[Any], write: Callable[[Path], None]) -> "Predictor":
        predictor = object.__new__(Predictor)
        vars(predictor).update(_system=system, _write=write)
        return predictor

    def __reduce__(self) -> tuple[Any, ...]:
        """scikit-learn and joblib copy a fitted model between processes. It travels as the files of `save`."""
        with tempfile.TemporaryDirectory(prefix="aspectkit-") as folder:
            self.save(Path(folder, "model"))
            return _restored, (Snapshot.of(Path(folder, "model")),)

    def __repr__(self) -> str:
        size = len(self.aspects or self.classes)
        return f"<aspectkit.Predictor: {self._system.preset}, {size} {self._system.schema.kind}>"

    @property
    def aspects(self) -> tuple[str, ...]:
        return self._system.task.names()[0]

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels as the training data had them, "not mentioned" first: all strings, or all integers but a NaN."""
        return self._system.task.names()[1]

    def _frame(self, reviews: Reviews, column: str | None, part: Part) -> pd.DataFrame:
        texts = review_texts(reviews, column, self._system.text_column)
        for number, text in enumerate(texts, 1):
            self._system.task.check_text(text, f"text {number}")
        if unread := sum(not self._system.reads(text) for text in texts):
            self._system.refuse_foreign(texts.tolist(), "reviews")
            message = f"{unread:,} reviews are in a language that the model cannot read, and get no verdict."
            warnings.warn(message, stacklevel=3)
        frame = self._system.predict(texts.tolist(), evidence=part == "evidence").to_frame(part)
        return frame.set_axis(texts.index[frame.index.astype(int)])

    def predict(self, reviews: Reviews, *, text_column: str | None = None, numbers: bool = False) -> pd.DataFrame:
        """A row for each review, and a column of labels for each aspect; or a list in the column `labels`.

        With `numbers`, labels such as "-1" come as numbers, and the blank for "not mentioned" as NaN.
        """
        labels = self._frame(reviews, text_column, "labels")
        if not numbers or (self.aspects and self._system.schema.integers):
            return labels
        values = {label: label_cell(str(label)) for label in self.classes}
        if not self.aspects or any(isinstance(value, str) for value in values.values()):
            raise InputError("numbers=True needs a model of aspects whose labels are whole numbers, or blank.")
        return labels.map(values.get).astype(float if None in values.values() else int)

    def predict_proba(self, reviews: Reviews, *, text_column: str | None = None) -> pd.DataFrame:
        """Calibrated probabilities under (aspect, label) columns. `predict` favours rare labels more than these do.

        For label sets, a row for each ranked label, best first under its text's index: `label` and `probability`.
        """
        return self._frame(reviews, text_column, "probabilities")

    def evidence(self, reviews: Reviews, *, text_column: str | None = None) -> pd.DataFrame:
        """A row for each label given, under its review's index: any `aspect`, `label`, `start`, `end` and `clause`."""
        return self._frame(reviews, text_column, "evidence")

    def save(self, folder: FilePath) -> None:
        """Write a model that `load` and the command line open. Only an earlier model is ever replaced."""
        self._write(Path(folder))


def load(folder: FilePath, *, device: str = "auto") -> Predictor:
    """Open a saved model, or the output folder of `aspectkit run`."""
    source = find_model(Path(folder))
    return Predictor._of(read_system(source, device), Snapshot.of(source).save)


def _restored(snapshot: Snapshot) -> Predictor:
    with tempfile.TemporaryDirectory(prefix="aspectkit-", ignore_cleanup_errors=True) as folder:
        snapshot.save(Path(folder, "model"))
        return Predictor._of(read_system(Path(folder, "model")), snapshot.save)


def _labelled(data: pd.DataFrame | FilePath, settings: Data) -> File:
    if isinstance(data, str | os.PathLike):
        return Path(data)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"labelled data must be a DataFrame or a file's path, not {type(data).__name__}.")
    return with_joined_text(frame_table(data), settings.text_column)


def _are_integers(schema: Schema, frames: Sequence[pd.DataFrame]) -> bool:
    """Whether the labels were given as integers: in lists, or in numeric columns whose blank is NaN."""
    if isinstance(schema, LabelSchema):
        lists = (cell for frame in frames for cell in frame.to_numpy().ravel() if pd.api.types.is_list_like(cell))
        return {str(item) for cell in lists for item in cell if isinstance(item, Integral)} >= set(schema.labels)
    numeric = {str(name) for frame in frames for name in frame.select_dtypes("number")}
    return numeric >= set(schema.aspects) and not any(isinstance(label_cell(word), str) for word in schema.classes)


def fit(
    data: pd.DataFrame | FilePath | Sequence[pd.DataFrame | FilePath] | None = None,
    *,
    describe: FilePath | None = None,
    preset: str = "default",
    valid: pd.DataFrame | FilePath | None = None,
    unlabelled: Unlabelled = None,
    text_column: str | None = None,
    aspects: Sequence[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    cache: FilePath | None = None,
    verbose: bool = True,
) -> Predictor:
    """Train on one labelled table or several, as `aspectkit train` does.

    With `describe`, a built-in description's name or a TOML file, or with a teacher, `data` is optional.
    `settings` takes the keys of `--set`, such as `{"training.epochs": 5}`. `verbose` shows progress on stderr.
    """
    from aspectkit.pipeline.training._train import train

    flags = {"data.text_column": text_column, "data.aspects": aspects}
    plan = make_plan(preset, merge(settings or {}, {key: value for key, value in flags.items() if value is not None}))
    description = (
        None if describe is None else read_description(describe if isinstance(describe, str) else Path(describe))
    )
    parts = data if isinstance(data, list | tuple) and data else [data]
    if data is None and (description or plan.config.distil.teacher):
        parts = []
    files = [_labelled(part, plan.config.data) for part in parts]
    held = None if valid is None else _labelled(valid, plan.config.data)
    with silenced(not verbose), tempfile.TemporaryDirectory(prefix="aspectkit-") as work:
        if isinstance(unlabelled, str | os.PathLike | pd.DataFrame):
            file = frame_table(unlabelled) if isinstance(unlabelled, pd.DataFrame) else Path(unlabelled)
            rows = read_for(plan, files, held, [file], description)
        else:
            texts = [] if unlabelled is None else review_texts(unlabelled).tolist()
            rows = replace(read_for(plan, files, held, [], description), unlabelled=texts)
        if _are_integers(rows.train.schema, [part for part in parts if isinstance(part, pd.DataFrame)]):
            rows = replace(rows, train=replace(rows.train, schema=replace(rows.train.schema, integers=True)))
        trained = train(rows, plan, Path(work), Path(cache) if cache else None)
    return Predictor._of(trained.system, trained.save)
