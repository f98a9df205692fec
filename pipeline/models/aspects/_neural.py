"""Neural models: one network a fold, over shared word vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.labels._statements import Splicer, Statements
from aspectkit.features.labels._statistics import correlation_order, cramers_v
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.embedding._inputs import Embedders, Inputs
from aspectkit.pipeline.embedding._pretraining import Pretraining, check_sources
from aspectkit.pipeline.encoders._catalogue import is_multilingual
from aspectkit.pipeline.models._cost import network_cost
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload, network_files, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.aspects._training_set import AspectSet, probabilities
from aspectkit.pipeline.nn._label_heads import PerAspect
from aspectkit.pipeline.nn._network import Network
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import network_space
from aspectkit.support._storage import digest
from aspectkit.support._tensors import read_weights, write_weights

_WEIGHTS = "network.safetensors"


@dataclass(frozen=True)
class NeuralModel:
    config: Config
    segmenter: Segmenter
    embedders: Embedders
    networks: list[Network]

    @property
    def multilingual(self) -> bool:
        return self.config.bert.enabled and is_multilingual(self.config.bert.model)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        parts = self.embedders.in_parts(self.segmenter.segment_all(texts), cache)
        return np.concatenate([np.mean([probabilities(net, *part) for net in self.networks], 0) for part in parts])

    def with_networks(self, networks: list[Network]) -> "NeuralModel":
        return replace(self, config=with_folds(self.config, len(networks)), networks=networks)

    def save(self, folder: Path) -> None:
        self.embedders.save(folder)
        for file, network in zip(network_files(folder, self.config), self.networks, strict=True):
            write_weights(file, network.weights())


def _read(file: Path, config: Config, schema: AspectSchema, embedders: Embedders, device: str) -> Network:
    with torch.random.fork_rng(devices=[]):  # which leaves the caller's random numbers alone
        network = Network(config, embedders.width, range(len(schema.aspects)), len(schema.classes), embedders.tunable)
    return network.restored(read_weights(file), file).to(choose_device(device))


@dataclass(frozen=True)
class _Learner:
    config: Config
    schema: AspectSchema
    inputs: Inputs
    transformer: Any
    statements: Statements | None

    def _order(self, fold: Fold) -> list[int]:
        aspects = self.schema.aspects
        if self.config.decoder.order == "correlation" and self.config.network.head == "decoder":
            last = [aspects.index(name) for name in self.schema.overall[:2]]
            return correlation_order(cramers_v(fold.targets[fold.labelled]), last)
        if self.config.decoder.order == "random":
            return np.random.default_rng(fold.seed).permutation(len(aspects)).tolist()
        return list(range(len(aspects)))

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        torch.manual_seed(fold.seed)
        network = Network(self.config, self.inputs.width, self._order(fold), len(self.schema.classes), self.transformer)
        network.standardise(*self.inputs.moments(fold.labelled))
        if isinstance(network.head, PerAspect):
            network.head.head.prepare(sparse.csr_matrix(fold.labels[fold.labelled] > 0, dtype=np.float32))
        network.to(choose_device(self.config.device))
        splicer = Splicer(self.statements, self.schema, fold.labels[fold.labelled]) if self.statements else None
        trainer = Trainer(network, AspectSet(self.inputs, fold, self.config.upsample, splicer))
        curve = trainer.fit(folder / "checkpoint.safetensors", report)
        write_weights(folder / _WEIGHTS, network.weights())
        return trainer.held_out_scores(), curve


def check(job: Job) -> None:
    check_sources(job.sized())


def recipe(job: Job) -> Recipe:
    config = job.sized()
    embedders = Pretraining(job.all_text, job.segmenter, config, job.cache).embedders()
    splices = config.upsample.splice and not embedders.tunable  # a tuned encoder has no vectors to splice
    statements = Statements.of(job.schema, job.texts, job.segmenter) if splices else None
    written = statements.documents if statements else []
    inputs = embedders.inputs([*job.segmenter.segment_all(job.texts), *written], job.cache)
    kept = embedders.for_prediction(config)
    if kept.bert and not kept.tuned:  # the folds need only its vectors, and its gigabytes for themselves
        kept = replace(kept, bert=kept.bert.unloaded())

    def assemble(folders: Sequence[Path]) -> NeuralModel:
        networks = [_read(folder / _WEIGHTS, config, job.schema, kept, config.device) for folder in folders]
        return NeuralModel(config, job.segmenter, kept, []).with_networks(networks)

    fingerprint = digest(embedders.fingerprint, statements.fingerprint) if statements else embedders.fingerprint
    return Recipe(config, fingerprint, _Learner(config, job.schema, inputs, embedders.tunable, statements), assemble)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: AspectSchema, device: str) -> NeuralModel:
    embedders = Embedders.load(folder, config, choose_device(device))
    networks = [_read(file, config, schema, embedders, device) for file in network_files(folder, config)]
    return NeuralModel(config, segmenter, embedders, networks)


def cost(job: Job, words: Workload) -> tuple[float, float]:
    return network_cost(job.sized(), words, job.rows, len(job.schema.aspects))


space = network_space
