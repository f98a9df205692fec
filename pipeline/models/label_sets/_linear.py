"""Linear models of label sets: an SVM for each label on TF-IDF, alone (binary relevance) or in a classifier chain."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from aspectkit.features.labels._ranked import as_matrix, rank
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._terms import Terms
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space
from aspectkit.support._storage import read_arrays, write_arrays

_WEIGHTS = "linear.npz"
_SHARPNESS = 3.0  # margins to logits; calibration refits it
_CERTAIN = 3.0  # the margin of a label that all training rows have; negated, of one that none has
_SMALLEST_WEIGHT = 0.01
_CELLS = 2**21  # of rows and labels at once


@dataclass(frozen=True)
class _Svms:
    """`weights` is sparse [terms + L, L]. In a chain, its last L rows weigh the verdicts on the labels before."""

    weights: Any
    biases: np.ndarray

    def rank(self, matrix: Any, keep: int) -> np.ndarray:
        count, (rows, terms) = len(self.biases), matrix.shape
        own, links, rankings = self.weights[:terms], self.weights[terms:], []
        for start in range(0, rows, step := _CELLS // count + 1):
            margins = (matrix[start : start + step] @ own).toarray() + self.biases
            for label in np.flatnonzero(np.diff(links.indptr)):
                later = slice(*links.indptr[label : label + 2])
                margins[np.ix_(margins[:, label] > 0, links.indices[later])] += links.data[later]
            rankings.append(rank(np.arange(count), expit(_SHARPNESS * margins), keep))
        return np.concatenate(rankings)

    def write(self, file: Path) -> None:
        weights = self.weights.astype(np.float32)
        write_arrays(file, values=weights.data, columns=weights.indices, starts=weights.indptr, biases=self.biases)

    @classmethod
    def read(cls, file: Path) -> "_Svms":
        arrays = read_arrays(file)
        shape = (len(arrays["starts"]) - 1, len(arrays["biases"]))
        weights = sparse.csr_matrix((arrays["values"], arrays["columns"], arrays["starts"]), shape)
        weights.check_format()
        return cls(weights, arrays["biases"])


@dataclass(frozen=True)
class LabelLinearModel:
    """The folds' weights are averaged, so it costs one model to predict with."""

    config: Config
    segmenter: Segmenter
    terms: Terms
    svms: _Svms

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        return self.svms.rank(self.terms.matrix(texts), self.config.labels.keep)

    def save(self, folder: Path) -> None:
        self.terms.save(folder)
        self.svms.write(folder / _WEIGHTS)


@dataclass(frozen=True)
class _Learner:
    config: Config
    count: int
    matrix: Any

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import LinearSVC

        settings, matrix = self.config.linear, self.matrix[fold.training]
        labels = as_matrix(fold.labels[fold.training], self.count).tocsc()
        svm = LinearSVC(C=settings.label_c, dual=True, tol=0.1, random_state=fold.seed % 2**31)
        biases, rows = np.zeros(self.count, dtype=np.float32), []
        for label in range(self.count):
            gold, weights = labels[:, label].toarray()[:, 0], np.zeros(0)
            biases[label] = _CERTAIN if gold.all() else -_CERTAIN
            if gold.any() and not gold.all():
                with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                    svm.fit(sparse.hstack([matrix, labels[:, :label].tocsr()]) if settings.chain else matrix, gold)
                weights, biases[label] = svm.coef_[0], svm.intercept_[0]
            kept = np.flatnonzero(np.abs(weights) >= _SMALLEST_WEIGHT)
            rows.append(sparse.csr_matrix((weights[kept], kept, [0, len(kept)]), (1, matrix.shape[1] + self.count)))
            report((label + 1) / self.count)
        (svms := _Svms(sparse.vstack(rows).T.tocsr(), biases)).write(folder / _WEIGHTS)
        return svms.rank(self.matrix[fold.held], self.config.labels.keep), []


def check(job: Job) -> None:
    """Any settings will do."""


def recipe(job: Job) -> Recipe:
    terms, matrix = Terms.fit(job.texts, job.segmenter, job.schema.mentions, job.config.linear.ngrams)

    def assemble(folders: Sequence[Path]) -> LabelLinearModel:
        folds = [_Svms.read(folder / _WEIGHTS) for folder in folders]
        weights = sum((fold.weights for fold in folds[1:]), folds[0].weights) / len(folds)
        svms = _Svms(weights.astype(np.float32), np.mean([fold.biases for fold in folds], 0))
        return LabelLinearModel(job.config, job.segmenter, terms, svms)

    return Recipe(job.config, "", _Learner(job.config, len(job.schema.labels), matrix), assemble, uses_gpu=False)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: LabelSchema, device: str) -> LabelLinearModel:
    terms = Terms.load(folder, segmenter, schema.mentions)
    return LabelLinearModel(config, segmenter, terms, _Svms.read(folder / _WEIGHTS))


def cost(job: Job, words: Workload) -> tuple[float, float]:
    return 1e-8 * len(job.schema.labels) * words.labelled * job.config.folds.count, 0


def space(preset: str) -> Space:
    return {"linear.label_c": {"low": 0.1, "high": 10.0, "log": True}}
