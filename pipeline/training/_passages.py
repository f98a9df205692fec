"""Many lessons from one reading by a teacher's encoders.

A passage is a few runs of clauses, drawn from different reviews. The teacher's networks label it from the vectors that
its words had in those reviews, which takes a small part of the time that the encoders would.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from aspectkit.features.text._text import clauses, normalise
from aspectkit.pipeline.embedding._inputs import Run
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.models.aspects._lesson import probabilities
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.system._saved_model import is_exported, read_configs
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision
from aspectkit.support._console import progress

Passage = np.ndarray  # [runs, 3]: a review's number, and where the run starts and ends in it

# All the text is cut up once for each of these: the mean of clauses in a run, and the fewest and most runs joined.
_CUTS = ((3, 2, 4), (2, 2, 5), (6, 2, 3)) * 2
_PASSAGES_IN_A_TURN = 500


def gives_passages(teacher: Path) -> bool:
    """It takes a frozen encoder to be worth it. A fine-tuned or exported one would have to read each passage anew."""
    configs = read_configs(teacher)
    if is_exported(teacher) or any(config.model == "finetuned" for config in configs):
        return False
    encoders = [config.bert for config in configs if config.model == "neural" and config.bert.enabled]
    return bool(encoders) and not any(bert.tune for bert in encoders)


def quickest_member(teacher: System) -> System:
    """The one with the smallest encoder, alone, and as sure of itself as the blend."""
    works = {
        name: member.embedders.bert.width**2 * member.embedders.bert.model.config.num_hidden_layers
        for name, member in teacher.members.items()
        if isinstance(member, NeuralModel) and member.embedders.bert
    }
    name, decision = min(works, key=works.__getitem__), teacher.decision
    assert isinstance(decision, AspectDecision)
    alone = replace(decision, weights=decision.weights.sum(0, keepdims=True))
    return replace(teacher, members={name: teacher.members[name]}, decision=alone)


def whole_reviews(texts: Sequence[str]) -> list[Passage]:
    return [np.array([[row, 0, len(text)]]) for row, text in enumerate(texts)]


def _runs(starts: list[int], length: int, mean: int, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
    """Of a text of this `length`, whose clauses have these `starts`."""
    cuts = [start for start in starts[1:] if rng.random() < 1 / mean]
    return pairwise([*starts[:1], *cuts, length])


def cut_passages(texts: Sequence[str], rng: np.random.Generator) -> list[Passage]:
    starts = [[start for start, _ in clauses(text)] for text in texts]
    passages: list[Passage] = []
    for mean, fewest, most in _CUTS:
        runs = [(row, *run) for row, text in enumerate(texts) for run in _runs(starts[row], len(text), mean, rng)]
        ends = rng.integers(fewest, most + 1, len(runs)).cumsum()
        if runs:
            passages += np.split(rng.permutation(runs), ends[ends < len(runs)])
    return passages


def passage_texts(passages: Sequence[Passage], texts: Sequence[str]) -> list[str]:
    """A line for each run."""
    normal = {row: normalise(texts[row]) for row in np.unique(np.concatenate(passages)[:, 0]).tolist()}
    return ["\n".join(normal[row][start:end] for row, start, end in passage.tolist()) for passage in passages]


class _Reader:
    """One member of a teacher. Making this has its encoder read the `texts`, into the `cache`."""

    def __init__(self, member: Model, texts: Sequence[str], cache: Path) -> None:
        self.member, self.texts = member, texts
        if isinstance(member, NeuralModel):
            documents = member.segmenter.segment_all(texts)
            self.reviews = member.embedders.inputs(documents, cache)
            self.word_starts = [np.array([start for start, _ in document.offsets()]) for document in documents]

    def _in_words(self, row: int, start: int, end: int) -> Run:
        first, last = self.word_starts[row].searchsorted([start, end])
        return row, first, last

    def scores(self, passages: Sequence[Passage], turn: int) -> np.ndarray:
        """Its networks take turns, which teaches nearly as well as their mean."""
        if not isinstance(self.member, NeuralModel):
            return self.member.scores(passage_texts(passages, self.texts))
        inputs = self.reviews.spliced([[self._in_words(*run) for run in passage.tolist()] for passage in passages])
        networks = self.member.networks
        return probabilities(networks[turn % len(networks)], inputs, np.arange(len(passages)))


def label_passages(teacher: System, texts: Sequence[str], passages: Sequence[Passage], cache: Path) -> np.ndarray:
    """[passages, A, C], calibrated."""
    readers = [_Reader(member, texts, cache) for member in teacher.members.values()]
    characters = np.cumsum([(passage[:, 2] - passage[:, 1]).sum() for passage in passages])
    parts = []
    with progress(f"Teacher, {len(passages):,} passages", characters[-1]) as report:
        for turn, start in enumerate(range(0, len(passages), _PASSAGES_IN_A_TURN)):
            report(characters[start])
            scores = [reader.scores(passages[start : start + _PASSAGES_IN_A_TURN], turn) for reader in readers]
            parts.append(teacher.decision.probabilities(np.stack(scores)).astype(np.float32))
    return np.concatenate(parts)
