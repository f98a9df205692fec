"""Trains a peer on the training file and labels the test file: python benchmarks/peers.py fasttext|svm OUT.csv"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rjieba
from common import TEST, TRAIN, read_corpus, write_corpus


def spaced(text: str) -> str:
    return " ".join(" ".join(rjieba.cut(text)).split())


def fasttext_models(train: list[str], labels: np.ndarray) -> Iterator[Any]:
    import fasttext

    for column in labels.T:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
            file.writelines(f"__label__{label} {text}\n" for label, text in zip(column, train, strict=True))
            file.flush()
            yield fasttext.train_supervised(file.name, dim=50, epoch=25, lr=1.0, thread=2, verbose=0)


def fasttext_labels(train: list[str], labels: np.ndarray, test: list[str]) -> list[list[int]]:
    models = fasttext_models(train, labels)
    return [[int(best.removeprefix("__label__")) for (best,) in model.predict(test)[0]] for model in models]


def svm_labels(train: list[str], labels: np.ndarray, test: list[str]) -> list[list[int]]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union
    from sklearn.svm import LinearSVC

    features = make_union(
        TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        TfidfVectorizer(
            analyzer="char", preprocessor=lambda t: t.replace(" ", ""), ngram_range=(1, 3), min_df=2, sublinear_tf=True
        ),
    )
    known, new = features.fit_transform(train), features.transform(test)
    return [LinearSVC(class_weight="balanced").fit(known, column).predict(new).tolist() for column in labels.T]


def main() -> None:
    train, test = read_corpus(TRAIN), read_corpus(TEST)
    known, new = (list(map(spaced, part.texts)) for part in (train, test))
    labels = {"fasttext": fasttext_labels, "svm": svm_labels}[sys.argv[1]](known, train.labels, new)
    write_corpus(Path(sys.argv[2]), replace(test, labels=np.array(labels).T))


if __name__ == "__main__":
    main()
