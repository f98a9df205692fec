"""The scikit-learn estimator."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score
from sklearn.utils.validation import check_is_fitted

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_words import fold_label
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.tables._table import as_text
from aspectkit.pipeline.api._predictor import FilePath, Reviews, fit, review_texts
from aspectkit.pipeline.settings._presets import merge

_REVIEWS = "(review)"


def _folded(column: pd.Series) -> list[str]:
    return [fold_label(as_text(cell)) for cell in column.astype(object).where(column.notna(), "")]


def _frame(y: Any) -> pd.DataFrame:
    return pd.DataFrame(y.toarray() if sparse.issparse(y) else y).rename(columns=str)


def _meanings_of_codes(labels: pd.DataFrame) -> dict[str, Any]:
    """For probabilities, `cross_val_predict` recodes y as 0, 1, 2 and so on. The commonest code is not mentioned."""
    cells = labels.to_numpy().ravel()
    if not (cells.dtype.kind in "iu" and cells.size and cells.min() == 0 and cells.max() > 1):
        return {}
    codes, counts = np.unique(cells, return_counts=True)
    meanings = dict.fromkeys(map(str, codes), "other") | {str(codes[counts.argmax()]): "not mentioned"}
    return {"data.classes": meanings}


class AspectClassifier(ClassifierMixin, BaseEstimator):
    """`X` is reviews, and `y` has a column of labels for each aspect. The arguments are those of `aspectkit.fit`.

    After `fit`, `predictor_` is the `Predictor`. As in scikit-learn's other multi-output classifiers, `classes_` and
    `predict_proba` give a list with an entry for each aspect, or that entry alone if `y` had one dimension.
    """

    def __init__(
        self,
        preset: str = "default",
        *,
        settings: Mapping[str, Any] | None = None,
        unlabelled: FilePath | list[str] | None = None,
        cache: FilePath | None = None,
    ) -> None:
        self.preset, self.settings, self.unlabelled, self.cache = preset, settings, unlabelled, cache

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.target_tags.multi_output = True, False, True
        return tags

    def fit(self, X: Reviews, y: Any) -> Self:
        given = merge(self.settings or {})
        texts, labels = review_texts(X, given.get("data", {}).get("text_column")), _frame(y)
        if len(texts) != len(labels):
            raise InputError(f"X has {len(texts)} reviews, and y has {len(labels)} rows.")
        self._single = np.ndim(y) == 1
        self._sparse_type = type(y) if sparse.issparse(y) else None
        column = texts.name if isinstance(texts.name, str) and texts.name not in labels else _REVIEWS
        codes = {} if "classes" in given.get("data", {}) else _meanings_of_codes(labels)
        self.predictor_ = fit(
            labels.assign(**{column: texts.to_numpy()}),
            preset=self.preset,
            unlabelled=self.unlabelled,
            text_column=column,
            aspects=list(labels.columns),
            settings=merge(codes, given),
            cache=self.cache,
            verbose=False,
        )
        self._learn_values(labels, by_column=bool(codes))
        return self

    def _learn_values(self, labels: pd.DataFrame, by_column: bool) -> None:
        """Answers are given in y's own values and type, and the classes sorted, as scikit-learn's scorers expect."""
        cells = pd.Series(labels.to_numpy().ravel())
        values = dict(zip(_folded(cells), cells, strict=True))
        words = _folded(pd.Series(self.predictor_.classes))
        if words[ABSENT] not in values:  # the official aspects call it -2, also where y has NaN
            words[ABSENT] = ""
        numbers = [number for number, word in enumerate(words) if word in values]
        commonest = values[Counter(_folded(cells)).most_common(1)[0][0]]  # for an empty review, if y has no blank
        self._values = pd.Series([values.get(word, commonest) for word in words]).to_numpy()
        columns = pd.Series(self._values)[numbers].sort_values().index.tolist()
        # Codes are given column by column, so there each aspect has only its own.
        self._columns = [
            [number for number in columns if not by_column or self._values[number] in set(column)]
            for _, column in labels.items()
        ]
        classes = [self._values[columns] for columns in self._columns]
        self.classes_ = classes[0] if self._single else classes

    def predict(self, X: Reviews) -> Any:
        check_is_fitted(self)
        predicted = self.predictor_.predict(X).to_numpy()
        labels = self._values[pd.Index(self.predictor_.classes).get_indexer(predicted.ravel())].reshape(predicted.shape)
        labels = labels[:, 0] if self._single else labels
        return self._sparse_type(labels) if self._sparse_type else labels

    def predict_proba(self, X: Reviews) -> np.ndarray | list[np.ndarray]:
        check_is_fitted(self)
        table = self.predictor_.predict_proba(X)
        # Where y has no "not mentioned", that class has no column, and an empty review gets even odds.
        pairs = zip(self.predictor_.aspects, self._columns, strict=True)
        parts = [table[aspect].to_numpy()[:, columns] + 1e-12 for aspect, columns in pairs]
        parts = [part / part.sum(1, keepdims=True) for part in parts]
        return parts[0] if self._single else parts

    def score(self, X: Reviews, y: Any, sample_weight: Any = None) -> float:
        """The mean of the aspects' macro-F1s. A blank that is no class of the model is an unknown label."""
        classes = _folded(pd.Series(self._values))
        weights = np.ones(len(_frame(y))) if sample_weight is None else np.asarray(sample_weight)
        scores = []
        for (_, gold), (_, predicted) in zip(_frame(y).items(), _frame(self.predict(X)).items(), strict=True):
            known = np.array([bool(word) or word in classes for word in _folded(gold)])
            if known.any():
                pair = _folded(gold[known]), _folded(predicted[known])
                scores.append(f1_score(*pair, average="macro", sample_weight=weights[known]))
        return float(np.mean(scores))
