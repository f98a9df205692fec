"""The linear model: a balanced L1 SVM for each aspect, on the presence of word and character n-grams."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import UNKNOWN, AspectSchema
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._ngrams import frequent_ngrams, ngram_matrix
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space
from aspectkit.support._storage import read_arrays, read_json, write_arrays, write_json

_WEIGHTS = "linear.npz"
_SHARPNESS = 3.0  # margins to logits; calibration refits it
_UNSEEN = -5.0  # the margin of a class that has no training row


def _probabilities(matrix: Any, weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """`weights` is [n-grams, A, C] and `biases` [A, C]."""
    margins = (matrix @ weights.reshape(len(weights), biases.size)).reshape(-1, *biases.shape) + biases
    return softmax(_SHARPNESS * margins, -1).astype(np.float32)


@dataclass(frozen=True)
class LinearModel:
    """Only the n-grams that some fold uses are kept. `weights` and `biases` have the fold as their first axis."""

    config: Config
    segmenter: Segmenter
    columns: dict[str, int]
    weights: np.ndarray
    biases: np.ndarray

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        matrix = ngram_matrix(self.segmenter.segment_all(texts), self.columns)
        return np.mean([_probabilities(matrix, *fold) for fold in zip(self.weights, self.biases, strict=True)], 0)

    def save(self, folder: Path) -> None:
        write_json(folder / "ngrams.json", list(self.columns))
        write_arrays(folder / _WEIGHTS, weights=self.weights, biases=self.biases)


@dataclass(frozen=True)
class _Learner:
    config: Config
    schema: AspectSchema
    matrix: Any

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        weights = np.zeros((self.matrix.shape[1], *self.schema.shape), dtype=np.float32)
        biases = np.full(self.schema.shape, _UNSEEN, dtype=np.float32)
        for aspect, column in enumerate(fold.labels.T):
            rows = fold.training[column[fold.training] != UNKNOWN]
            seen = np.unique(column[rows])
            biases[aspect, seen] = 0
            if len(seen) > 1 and len(weights):
                c = self.config.linear.c * max(1, 2000 / len(rows))
                svm = LinearSVC(penalty="l1", C=c, class_weight="balanced", tol=1e-3, random_state=fold.seed % 2**31)
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", ConvergenceWarning)
                    svm.fit(self.matrix[rows], column[rows])
                signs = np.array([-1, 1]) if len(seen) == 2 else 1  # with two classes there is one set of weights
                weights[:, aspect, seen], biases[aspect, seen] = svm.coef_.T * signs, svm.intercept_ * signs
            report((aspect + 1) / len(biases))
        used = np.flatnonzero(weights.any((1, 2)))
        write_arrays(folder / _WEIGHTS, used=used, weights=weights[used], biases=biases)
        return _probabilities(self.matrix[fold.held], weights, biases), []


def check(job: Job) -> None:
    if job.config.distil.teacher:
        raise InputError("a linear model cannot learn from a teacher. Use --preset fast.")


def recipe(job: Job) -> Recipe:
    documents = job.segmenter.segment_all(job.texts)
    ngrams = frequent_ngrams(documents, 3 if len(documents) > 500 else 1, job.config.linear.ngrams)
    matrix = ngram_matrix(documents, {gram: number for number, gram in enumerate(ngrams)})

    def assemble(folders: Sequence[Path]) -> LinearModel:
        folds = [read_arrays(folder / _WEIGHTS) for folder in folders]
        used = np.unique(np.concatenate([fold["used"] for fold in folds]))
        weights = np.zeros((len(folds), len(used), *job.schema.shape), dtype=np.float32)
        for number, fold in enumerate(folds):
            weights[number, np.searchsorted(used, fold["used"])] = fold["weights"]
        columns = {ngrams[column]: number for number, column in enumerate(used)}
        return LinearModel(job.config, job.segmenter, columns, weights, np.stack([fold["biases"] for fold in folds]))

    return Recipe(job.config, "", _Learner(job.config, job.schema, matrix), assemble, uses_gpu=False)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: AspectSchema, device: str) -> LinearModel:
    columns = {gram: number for number, gram in enumerate(read_json(folder / "ngrams.json"))}
    arrays = read_arrays(folder / _WEIGHTS)
    return LinearModel(config, segmenter, columns, arrays["weights"], arrays["biases"])


def cost(job: Job, words: Workload) -> tuple[float, float]:
    return 5e-5 * words.labelled * job.config.folds.count, 0


def space(preset: str) -> Space:
    return {"linear.c": {"low": 0.005, "high": 0.2, "log": True}}
