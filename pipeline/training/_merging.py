"""One network in place of the folds' several: it starts as the first of them, and learns their mean probabilities."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from aspectkit.features.labels._augment import mixed_reviews
from aspectkit.features.labels._corpus import Corpus
from aspectkit.pipeline.models._model import Fold
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._lesson import AspectLesson, probabilities
from aspectkit.pipeline.models.aspects._neural import NeuralModel, blank_network
from aspectkit.pipeline.settings._config import LATER
from aspectkit.pipeline.settings._presets import changed
from aspectkit.pipeline.training._distillation import choose_unlabelled
from aspectkit.pipeline.training._fold_jobs import fitting, is_finished
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest, digest_each
from aspectkit.support._tensors import read_weights, write_weights

_MOST_ADDED_CHARACTERS = 2_000_000


def _texts(corpus: Corpus, unlabelled: Sequence[str], seed: int) -> list[str]:
    """The labelled reviews, and twice as much text that the folds have not been fitted to, up to half of it real."""
    wanted = min(2 * sum(map(len, corpus.texts)), _MOST_ADDED_CHARACTERS)
    real = choose_unlabelled(corpus, unlabelled, wanted // 2, seed)
    mixed = mixed_reviews(corpus.texts, wanted - sum(map(len, real)), np.random.default_rng(seed))
    return [*corpus.texts, *real, *mixed]


def merged(model: NeuralModel, corpus: Corpus, unlabelled: Sequence[str], folder: Path, cache: Path) -> NeuralModel:
    config, first = model.config, model.networks[0]
    assert config.training.epochs
    lesson = {
        "training": {"epochs": max(round(config.training.epochs / 5), 1), "decay_every": 1, "select": "loss"},
        "network.dropout": 0.0,  # the teachers' probabilities hold no noise to guard against
        "upsample.enabled": False,
    }
    network = blank_network(changed(config, lesson), corpus.schema, model.embedders)
    network.to(first.mean.device).load_weights(first.weights())
    texts = _texts(corpus, unlabelled, config.seed)
    teachers = model.network_digests
    key = digest(teachers, model.embedders.fingerprint, config.training.without(LATER), lesson, digest_each(texts))
    weights = folder / "network.safetensors"
    if is_finished(key, folder):
        note("The folds are already merged")
        network.load_weights(read_weights(weights))
    else:
        with fitting(key, folder) as curve, progress(f"Merging {len(teachers)} networks", 1) as report:
            inputs, rows = model.embedders.inputs(model.segmenter.segment_all(texts), cache), np.arange(len(texts))
            targets = np.mean([probabilities(teacher, inputs, rows) for teacher in model.networks], 0)
            # Nothing is held out: these rows only show whether the student is still getting nearer to its teachers.
            fold = Fold(key, config.seed, rows, rows[-500:], targets.argmax(-1), targets)
            trainer = Trainer(network, AspectLesson(inputs, fold, network.config.upsample))
            curve += trainer.fit(folder / "checkpoint.safetensors", report)
            write_weights(weights, network.weights())
    return model.with_networks([network.eval()])
