"""Trains SetFit and labels a test file: python benchmarks/setfit_peer.py TRAIN TEST OUT.csv [ENCODER [STEPS]]

Each (aspect, polarity) pair is a label of SetFit's multi-label mode. The encoder is the language's 12-layer MiniLM, and
contrastive training reads about 100,000 word pieces, which takes a core a few minutes.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import write_corpus
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import ABSENT
from aspectkit.features.labels._statistics import one_hot
from aspectkit.features.text._language import ENGLISH, language_of
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.encoders import _catalogue
from aspectkit.pipeline.encoders._cost import count_pieces
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._storage import write_json

PIECES = 100_000
PAIRS_A_STEP = 8


def fitted(train: Corpus, encoder: str, steps: int) -> SetFitModel:
    pairs = one_hot(train.labels, len(train.schema.classes))[..., ABSENT + 1 :].reshape(len(train), -1).astype(int)
    model = SetFitModel.from_pretrained(encoder, multi_target_strategy="one-vs-rest")
    model.model_body.max_seq_length = 512  # a sentence encoder's own limit would cut a long review short
    # SetFit's own head has C = 1, which is too weak for vectors of unit length.
    head = OneVsRestClassifier(LogisticRegression(max_iter=1000))
    model.model_head = GridSearchCV(head, {"estimator__C": [1, 10, 100]}, scoring="f1_micro", cv=3)
    rows = Dataset.from_dict({"text": list(train.texts), "label": pairs.tolist()})
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, batch_size=PAIRS_A_STEP, max_steps=steps, num_iterations=20, save_strategy="no", report_to="none"
        )
        Trainer(model, arguments, train_dataset=rows).train()
    return model


def main(train_file: str, test_file: str, out: str, encoder: str = "", steps: str = "") -> None:
    train, test = (read_files([Path(file)], None, [], Data()).train for file in (train_file, test_file))
    usual = _catalogue.ENGLISH_SMALL if language_of(train.texts) == ENGLISH else _catalogue.MULTILINGUAL_SMALL
    pieces_a_step = 2 * PAIRS_A_STEP * count_pieces(train.texts) / len(train)
    model = fitted(train, encoder or usual, int(steps or PIECES / pieces_a_step))
    began = time.monotonic()
    chances = model.predict_proba(list(test.texts), as_numpy=True).reshape(len(test), len(train.schema.aspects), -1)
    write_json(Path(out).with_suffix(".json"), {"predicting": time.monotonic() - began})
    labels = np.where(chances.sum(-1) > 0.5, chances.argmax(-1) + ABSENT + 1, ABSENT)
    write_corpus(Path(out), replace(test, schema=train.schema, labels=labels))


if __name__ == "__main__":
    main(*sys.argv[1:])
