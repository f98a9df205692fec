"""A finished run as it lies on disk, and the fingerprints of its data and settings. See docs/formats.md."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import Schema, schema_from_json
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import as_text
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.settings._config import NOT_IN_STUDY
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._manifest import MANIFEST, peek_manifest
from aspectkit.pipeline.system._saved_model import find_model, read_diagnostics
from aspectkit.pipeline.tasks._choice import require_aspects, task_of
from aspectkit.pipeline.tasks._held_out import ARRAYS, DIAGNOSTICS, HeldOut
from aspectkit.pipeline.tasks._task import Decision
from aspectkit.pipeline.tasks.aspects._output import AspectPredictions
from aspectkit.support._storage import digest, digest_each, digest_files, read_arrays, read_record, write_arrays

WORK, KEPT, RECORD, OUT_OF_FOLD = "cv_folds", "runs", "run.json", "oof.csv"
BLEND = "blend"  # the preset that a blend's manifest names
VALIDATION, RESAMPLED = "validation", "resampled"


def flattened(settings: Mapping[str, Any], whole: Set[str] = frozenset()) -> dict[str, Any]:
    """With dotted keys, as `--set` takes them. A table that has one of the `whole` keys stays a table."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and value and whole.isdisjoint(value):
            flat.update({f"{key}.{inner}": entry for inner, entry in flattened(value, whole).items()})
        else:
            flat[key] = value
    return flat


def data_digest(data: TrainingData) -> str:
    """It changes when a row moves between the training and the validation rows."""
    labelled = [corpus for corpus in (data.train, data.valid) if corpus]
    rows = [digest(digest_each(corpus.texts), corpus.labels, corpus.by_person) for corpus in labelled]
    return digest(rows, digest_each(data.unlabelled), digest_each(data.pretraining_only))


def recipe_digest(plan: Plan) -> str:
    """Of all that a resolved plan trains, and not of where."""
    teacher = plan.config.distil.teacher and find_model(Path(plan.config.distil.teacher))
    configs = {name: config.without(NOT_IN_STUDY) for name, config in plan.members.items()}
    return digest(configs, teacher and digest_files([teacher / MANIFEST]))


@dataclass(frozen=True)
class Run:
    """The output folder of `run` or `blend`, from any release; or a saved model, which has less to tell."""

    folder: Path
    model: Path

    @classmethod
    def at(cls, folder: Path) -> "Run | None":
        models = (folder / WORK / "model", folder / "model", folder)
        return next((cls(folder, model) for model in models if (model / MANIFEST).is_file()), None)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return peek_manifest(self.model)

    @property
    def is_blend(self) -> bool:
        return self.manifest["preset"] == BLEND

    @cached_property
    def fingerprint(self) -> str:
        return digest_files([self.model / MANIFEST])

    @cached_property
    def record(self) -> dict[str, Any]:
        """Before format 2 it has only the names of the submissions."""
        path = self.folder / WORK / RECORD
        return read_record(path, "run") if path.is_file() else {}

    @cached_property
    def schema(self) -> Schema:
        return schema_from_json(self.manifest["schema"])

    @cached_property
    def decision(self) -> Decision:
        return task_of(self.schema).read_decision(self.manifest["decision"], len(self.manifest["members"]))

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        return read_diagnostics(self.model) if (self.model / DIAGNOSTICS).is_file() else {"measures": "nothing"}

    @property
    def is_scored(self) -> bool:
        """Whether it has a held-out score against a person's labels, and one that does not lean high."""
        return (self.model / ARRAYS).is_file() and self.diagnostics["measures"] in ("model", "folds")

    @cached_property
    def held(self) -> HeldOut:
        return HeldOut.load(self.model)

    @cached_property
    def predicted(self) -> np.ndarray:
        """The labels that its held-out score was computed from."""
        held = self.held
        if held.predicted is not None:
            return held.predicted
        return task_of(self.schema).cross_fit(held.scores, held.labels, held.parts, self.decision.rules)[1]

    @cached_property
    def resampled(self) -> np.ndarray:
        """The held-out score of each bootstrap sample. Runs on the same rows have the same samples."""
        stored = self.recall(RESAMPLED)
        return stored["scores"] if stored else task_of(self.schema).resampled_scores(self.held.labels, self.predicted)

    def stored(self, name: str = "*") -> list[Path]:
        """The files of scores that this very model has given."""
        return sorted((self.folder / WORK / "scores").glob(f"{self.fingerprint}-{name}.npz"))

    def recall(self, name: str) -> dict[str, np.ndarray] | None:
        return next(map(read_arrays, self.stored(name)), None)

    def store(self, name: str, **arrays: np.ndarray) -> None:
        write_arrays(self.folder / WORK / "scores" / f"{self.fingerprint}-{name}.npz", **arrays)

    def store_validation(self, scores: np.ndarray, labels: np.ndarray, keys: np.ndarray) -> None:
        predicted = self.decision.labels(self.decision.probabilities(scores))
        self.store(VALIDATION, scores=scores, labels=labels, keys=keys, predicted=predicted)


def read_probabilities(path: Path, schema: Schema, ids: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """From a file like `oof.csv`: [N, A, C] for the rows with these ids, and which of those the file has."""
    table = open_table(path)
    aspects = require_aspects(schema, f"{path}: probabilities in a file are read for aspects, and not for label sets.")
    values = AspectPredictions.from_table(table, aspects).probabilities
    column = table.index("id")
    names = [as_text(cells[column]) for _, cells in table.rows()]
    rows = np.arange(len(ids))
    if names != list(ids):
        numbers = {name: row for row, name in enumerate(names)}
        if len(numbers) < len(names) or len(set(ids)) < len(ids):
            raise InputError(f"{path}: ids repeat, so the rows must be those of the reviews, in their order.")
        rows = np.array([numbers.get(name, -1) for name in ids])
    return values[rows] / values[rows].sum(-1, keepdims=True).clip(1e-9), rows >= 0
