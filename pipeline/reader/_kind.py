"""The reader as a kind of model. With no labels it is ready at once, and labels tune it in folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.encoders._cost import count_pieces
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload
from aspectkit.pipeline.reader._cues import Cues, queries, with_catch_all
from aspectkit.pipeline.reader._model import ReaderModel
from aspectkit.pipeline.reader._network import TorchNetwork, cue_vectors, reading_seconds
from aspectkit.pipeline.reader._reading import LAYERS, WIDTH
from aspectkit.pipeline.reader._tuning import Features, fit_correction, usual_offsets
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision
from aspectkit.support._storage import digest, read_arrays, write_arrays

_CORRECTION = "correction.npz"


@dataclass(frozen=True)
class _Learner:
    features: Features

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        correction = fit_correction(self.features.take(fold.training), fold.targets[fold.training])
        write_arrays(folder / _CORRECTION, correction=correction)
        return self.features.take(fold.held).probabilities(correction), []


def _described(job: Job) -> ReaderModel:
    assert job.description
    network = TorchNetwork(job.config, job.config.device)
    aspects = [Cues.of(aspect) for aspect in with_catch_all(job.description.aspects)]
    vectors = cue_vectors(network.encoder, network.projection, [text for cues in aspects for text in cues.encoded])
    asked = queries(aspects, vectors)
    return ReaderModel(job.config, job.segmenter, network, job.description, aspects, asked, network.kind_weights)


def check(job: Job) -> None:
    if not job.description:
        raise InputError("the reader needs a description of the aspects. Give one with --describe.")


def untrained(job: Job) -> tuple[ReaderModel, AspectDecision]:
    shape, metric = job.schema.shape, job.config.decision.metric
    offsets = np.broadcast_to(usual_offsets(metric) * job.config.decision.offsets, shape)
    decision = AspectDecision(np.ones((1, shape[0])), np.zeros(shape), offsets, np.ones(shape, dtype=bool), metric)
    return _described(job), decision


def recipe(job: Job) -> Recipe:
    model = _described(job)
    parts = list(map(Features.of, model.readings(job.texts, job.cache)))
    features = Features(np.concatenate([part.logs for part in parts]), np.concatenate([part.inputs for part in parts]))

    def assemble(folders: Sequence[Path]) -> ReaderModel:
        corrections = [read_arrays(folder / _CORRECTION)["correction"] for folder in folders]
        return replace(model, correction=np.mean(corrections, 0))

    return Recipe(job.config, digest(features.logs), _Learner(features), assemble, uses_gpu=False)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: AspectSchema, device: str) -> ReaderModel:
    return ReaderModel.load(folder, config, segmenter, TorchNetwork(config, device, folder))


def cost(job: Job, words: Workload) -> tuple[float, float]:
    pieces = count_pieces(job.texts)
    return reading_seconds(pieces * (1 + words.predicted / words.labelled)), 2 * LAYERS * WIDTH * pieces


def space(preset: str) -> Space:
    raise InputError("the reader has no settings to search. Give it more labels, or tune another --preset.")
