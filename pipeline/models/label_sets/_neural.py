"""Neural models of label sets: for each fold one network, or one for each level of a label tree."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aspectkit.errors import InputError
from aspectkit.features.labels._ranked import NO_LABEL, as_matrix, mean_ranking
from aspectkit.features.labels._schema import LabelSchema
from aspectkit.features.labels._tree import build_tree, children_of
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.vectors._terms import Terms
from aspectkit.pipeline.embedding._inputs import Embedders, Inputs
from aspectkit.pipeline.embedding._pretraining import Pretraining, check_sources
from aspectkit.pipeline.encoders._catalogue import is_multilingual
from aspectkit.pipeline.models._cost import network_cost
from aspectkit.pipeline.models._model import Fold, Job, Recipe, Workload, network_files, with_folds
from aspectkit.pipeline.models._trainer import Trainer
from aspectkit.pipeline.models.label_sets._training_set import FEWEST_EPOCHS, Beam, LabelTrainingSet, rank_rows
from aspectkit.pipeline.nn._network import LabelNetwork, decodes
from aspectkit.pipeline.nn._sgm import SgmHead
from aspectkit.pipeline.runtime._sizing import choose_device
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import network_space
from aspectkit.support._tensors import read_weights, write_weights

_WEIGHTS = "network.safetensors"
_TREE_FROM = 5000  # labels; a flat model's time grows with them (benchmarks/label_scaling.py)
_WORDS_SHOWN = 3


def _named(config: Config) -> int:
    """Names are matched in the skip-gram vectors, which come first."""
    return config.vectors.width * (config.vectors.enabled and config.labels.names and not decodes(config))


def _tuned_words(config: Config, embedders: Embedders) -> int:
    return min(config.labels.tuned_words, len(embedders.words.words)) if embedders.words else 0


@dataclass(frozen=True)
class Cascade:
    """One fold. `tree` [levels, L] has each label's node at each level; a flat model has only the last level."""

    tree: np.ndarray
    networks: list[LabelNetwork]

    @cached_property
    def _children(self) -> list[np.ndarray]:
        return [children_of(*pair) for pair in pairwise(self.tree)]

    def rank(self, inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        """`rows` are all those of `inputs`."""
        config, beam = self.networks[0].config, None
        for network, children in zip(self.networks, self._children, strict=False):
            beam = Beam(rank_rows(network, inputs, rows, config.tree.beam, beam), children)
        return rank_rows(self.networks[-1], inputs, rows, config.labels.keep, beam)

    def write(self, file: Path) -> None:
        levels = {f"{n}/{name}": value for n, net in enumerate(self.networks) for name, value in net.weights().items()}
        write_weights(file, {"tree": torch.from_numpy(self.tree), **levels})

    @classmethod
    def read(cls, file: Path, config: Config, embedders: Embedders, device: torch.device) -> "Cascade":
        weights, networks = read_weights(file), []
        for depth, nodes in enumerate(tree := weights["tree"].numpy()):
            with torch.random.fork_rng(devices=[]):
                network = LabelNetwork(
                    config,
                    embedders.width,
                    int(nodes.max()) + 1,
                    _named(config) * (depth + 1 == len(tree)),
                    embedders.tunable,
                    _tuned_words(config, embedders),
                )
            own = {name.partition("/")[2]: value for name, value in weights.items() if name.startswith(f"{depth}/")}
            networks.append(network.restored(own, file).to(device))
        return cls(tree, networks)


@dataclass(frozen=True)
class LabelNeuralModel:
    config: Config
    segmenter: Segmenter
    embedders: Embedders
    folds: list[Cascade]

    @property
    def multilingual(self) -> bool:
        return self.config.bert.enabled and is_multilingual(self.config.bert.model)

    def scores(self, texts: Sequence[str], cache: Path | None = None) -> np.ndarray:
        parts = self.embedders.in_parts(self.segmenter.segment_all(texts), cache)
        return np.concatenate([mean_ranking([fold.rank(*part) for fold in self.folds]) for part in parts])

    @torch.inference_mode()
    def attention(self, text: str) -> dict[int, list[tuple[int, int, float]]]:
        """For each label that the first fold's decoder gives, the spans and weights of its heaviest words."""
        network, document = self.folds[0].networks[0].eval(), self.segmenter.segment(text)
        if not (isinstance(network.head, SgmHead) and self.config.sgm.attention and document.words):
            return {}
        decoded = network.head.decode(network.encode(self.embedders.inputs([document]).batch([0], network.device)))
        offsets = document.offsets()
        weights, words = decoded.attention[0].topk(min(_WORDS_SHOWN, len(document.words)))
        steps = zip(decoded.labels[0].tolist(), words.tolist(), weights.tolist(), strict=True)
        return {label: [(*offsets[n], w) for n, w in zip(*top, strict=True)] for label, *top in steps if label >= 0}

    def save(self, folder: Path) -> None:
        self.embedders.save(folder)
        for file, fold in zip(network_files(folder, self.config), self.folds, strict=True):
            fold.write(file)


def _nodes_of(sets: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Label sets as sets of the labels' `nodes`."""
    found = np.sort(np.where(sets < 0, NO_LABEL, nodes[sets]))
    found[:, 1:][found[:, 1:] == found[:, :-1]] = NO_LABEL
    return found


@dataclass(frozen=True)
class _Learner:
    """`names` [L, width] is the mean word vector of each label's name. `features` are for the tree, if there is one."""

    config: Config
    inputs: Inputs
    names: np.ndarray
    features: Any
    transformer: Any
    words: int

    def _tree(self, fold: Fold) -> np.ndarray:
        if self.features is None:
            return np.arange(len(self.names), dtype=np.int32)[None]
        settings, labels = self.config.tree, as_matrix(fold.labels[fold.training], len(self.names))
        return build_tree(self.features[fold.training], labels, settings.width, settings.height, fold.seed)

    def _network(self, fold: Fold, sets: np.ndarray, count: int, above: LabelNetwork | None) -> LabelNetwork:
        torch.manual_seed(fold.seed)
        named = _named(self.config) * (count == len(self.names))  # a tree's nodes have no names
        network = LabelNetwork(self.config, self.inputs.width, count, named, self.transformer, self.words)
        network.standardise(*self.inputs.moments(fold.training))
        if isinstance(network.head, SgmHead):
            network.head.most_labels.fill_(int((sets[fold.training] >= 0).sum(1).max()) + 1)
            return network
        names = None
        if named:
            vectors = torch.nn.functional.pad(torch.tensor(self.names), (0, self.inputs.width - self.names.shape[1]))
            names = network.directions(vectors) * vectors.any(1, keepdim=True)
        network.head.prepare(as_matrix(sets[fold.training], count), names)
        if above:
            shared = {name: value for name, value in above.named_parameters() if ".each" not in name}
            network.load_state_dict(shared, strict=False)
        return network

    def fit(self, fold: Fold, folder: Path, report: Callable[[float], None]) -> tuple[np.ndarray, list[Any]]:
        config, inputs, tree = self.config, self.inputs, self._tree(fold)
        networks: list[LabelNetwork] = []
        curve: list[Any] = []
        beam = parents = None
        for depth, nodes in enumerate(tree):
            sets, count = _nodes_of(fold.labels, nodes), int(nodes.max()) + 1
            network = self._network(fold, sets, count, networks[-1] if networks else None)
            data = LabelTrainingSet(config, inputs, fold, sets, count, config.labels.keep, beam, parents)
            trainer = Trainer(network.to(choose_device(config.device)), data)
            points = trainer.fit(
                folder / f"checkpoint-{depth}.safetensors",
                lambda share, depth=depth: report((depth + share) / len(tree)),  # type: ignore[misc]
            )
            curve += [point | {"epoch": point["epoch"] + (curve[-1]["epoch"] if curve else 0)} for point in points]
            networks.append(network)
            if depth + 1 < len(tree):
                best = rank_rows(network, inputs, np.arange(len(sets)), config.tree.beam, beam)
                beam, parents = Beam(best, children_of(nodes, tree[depth + 1])), sets
        Cascade(tree, networks).write(folder / _WEIGHTS)
        return trainer.held_out_scores(), curve


def _name_vectors(schema: LabelSchema, segmenter: Segmenter, embedders: Embedders) -> np.ndarray:
    """Zero for a name with no word that the text has."""
    if not (vectors := embedders.words):
        return np.zeros((len(schema.labels), 0), dtype=np.float32)
    names = np.zeros((len(schema.labels), vectors.table.shape[1]), dtype=np.float32)
    for number, label in enumerate(schema.labels):
        found = vectors.lookup(segmenter.segment(re.sub(r"[\W_]+", " ", label.rpartition("/")[2] or label)).words)
        if len(known := found[(found != vectors.table[0]).any(1)]):
            names[number] = known.mean(0)
    return names


def check(job: Job) -> None:
    if job.config.tree.enabled and decodes(job.config):
        raise InputError("a decoder cannot walk a label tree. Leave tree.enabled out, or use --preset attentionxml.")
    check_sources(job.sized(FEWEST_EPOCHS))


def recipe(job: Job) -> Recipe:
    config = job.sized(FEWEST_EPOCHS)
    large = len(job.schema.labels) >= _TREE_FROM and not decodes(config)
    features = None
    if config.tree.enabled or (config.tree.enabled is None and large):
        _, features = Terms.fit(job.texts, job.segmenter, job.schema.mentions, config.linear.ngrams)
    embedders = Pretraining(job.all_text, job.segmenter, config, job.cache).embedders()
    inputs = embedders.inputs(job.segmenter.segment_all(job.texts), job.cache)
    kept = embedders.for_prediction(config)  # so that an encoder's int8 copy is freed before the folds start

    def assemble(folders: Sequence[Path]) -> LabelNeuralModel:
        folds = [Cascade.read(folder / _WEIGHTS, config, kept, choose_device(config.device)) for folder in folders]
        return LabelNeuralModel(with_folds(config, len(folds)), job.segmenter, kept, folds)

    names = _name_vectors(job.schema, job.segmenter, embedders)
    learner = _Learner(config, inputs, names, features, embedders.tunable, _tuned_words(config, embedders))
    return Recipe(config, embedders.fingerprint, learner, assemble)


def load(folder: Path, config: Config, segmenter: Segmenter, schema: LabelSchema, device: str) -> LabelNeuralModel:
    embedders = Embedders.load(folder, config, choose_device(device))
    folds = [Cascade.read(file, config, embedders, choose_device(device)) for file in network_files(folder, config)]
    return LabelNeuralModel(config, segmenter, embedders, folds)


def cost(job: Job, words: Workload) -> tuple[float, float]:
    labels = min(len(job.schema.labels), job.config.labels.sample)
    return network_cost(job.sized(FEWEST_EPOCHS), words, job.rows, labels)


space = network_space
