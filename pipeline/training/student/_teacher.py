"""A teacher: trained models that give probabilities for reviews, and for passages of them.

A passage is a few runs of clauses from different reviews. A network labels it from the vectors that its words had in
those reviews, so one reading by an encoder gives many training examples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

from aspectkit.features.labels._augment import packed_reviews
from aspectkit.features.labels._folds import content_key
from aspectkit.features.text._text import clauses, normalise
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.models.aspects._training_set import probabilities
from aspectkit.pipeline.tasks._held_out import row_keys
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision
from aspectkit.support._console import progress
from aspectkit.support._storage import digest, digest_each, read_arrays, write_arrays

Passage = np.ndarray  # [runs, 3]: a review's number, and the characters at which a run of its clauses starts and ends
PassageReader = Callable[[Sequence[Passage], int], np.ndarray]  # from passages and their turn to [passages, A, C]

# The ways to cut a text, in turn: the mean of clauses in a run, and the fewest and most runs in a passage.
_CUTS = ((6, 2, 3), (3, 2, 4), (2, 2, 5))
_PASSAGES_IN_A_TURN = 500
_CHARACTERS_AT_ONCE = 300_000
_CHARACTERS_IN_A_FILE = 50_000  # the most reading that an interruption loses
_FEWEST_FOR_A_LENGTH = 20  # reviews


def usual_length(texts: Sequence[str]) -> float:
    """A model that has learnt from these reviews is trusted with texts from this length on."""
    return float(np.percentile([len(text) for text in texts], 5)) if len(texts) >= _FEWEST_FOR_A_LENGTH else 0.0


def unseen_reviews(unlabelled: Sequence[str], labelled: Sequence[str], seed: int) -> list[str]:
    """The distinct reviews that are no copy of a labelled one, shuffled."""
    seen = set(map(content_key, labelled))
    texts = [text for text in dict.fromkeys(unlabelled) if text.strip() and content_key(text) not in seen]
    return [texts[row] for row in np.random.default_rng(seed).permutation(len(texts))]


def leading(texts: Sequence[str], characters: int) -> list[str]:
    """The first texts, up to the one that reaches this many characters."""
    last = int(np.cumsum([len(text) for text in texts]).searchsorted(characters))
    return list(texts[: last + 1])


def like_labelled(unseen: Sequence[str], labelled: Sequence[str]) -> list[str]:
    """The reviews that are as long as the labelled ones, and after those the shorter ones, joined until they are."""
    shortest = usual_length(labelled)
    return packed_reviews(sorted(unseen, key=lambda text: len(text) < shortest), shortest)


def cut_passages(texts: Sequence[str], times: int, rng: np.random.Generator) -> list[Passage]:
    """Every clause of the texts is in this many of the passages."""
    starts = [[start for start, _ in clauses(text)] for text in texts]
    passages: list[Passage] = []
    for mean, fewest, most in islice(cycle(_CUTS), times):
        runs = []
        for row, text in enumerate(texts):
            cuts = [start for start in starts[row][1:] if rng.random() < 1 / mean]
            runs += [(row, *run) for run in pairwise([*starts[row][:1], *cuts, len(text)])]
        ends = rng.integers(fewest, most + 1, len(runs)).cumsum()
        if runs:
            passages += np.split(rng.permutation(runs), ends[ends < len(runs)])
    return passages


def passage_texts(passages: Sequence[Passage], texts: Sequence[str]) -> list[str]:
    """A line for each run."""
    normal = {row: normalise(texts[row]) for row in np.unique(np.concatenate(passages)[:, 0]).tolist()}
    return ["\n".join(normal[row][start:end] for row, start, end in passage.tolist()) for passage in passages]


def _has_word_vectors(member: Model) -> bool:
    return isinstance(member, NeuralModel) and not (member.config.bert.enabled and member.config.bert.tune)


def _passage_reader(member: Model, texts: Sequence[str], cache: Path | None) -> PassageReader:
    if not _has_word_vectors(member):
        return lambda passages, turn: member.scores(passage_texts(passages, texts))
    assert isinstance(member, NeuralModel)
    documents = member.segmenter.segment_all(texts)
    reviews = member.embedders.inputs(documents, cache)
    starts = [np.array([start for start, _ in document.offsets()]) for document in documents]

    def read(passages: Sequence[Passage], turn: int) -> np.ndarray:
        """The folds' networks take turns, which teaches nearly as well as their mean."""
        in_words = [[(row, *starts[row].searchsorted(span)) for row, *span in runs.tolist()] for runs in passages]
        network = member.networks[turn % len(member.networks)]
        return probabilities(network, reviews.spliced(in_words), np.arange(len(passages)))

    return read


@dataclass(frozen=True)
class Teacher:
    """Without a `decision`, its one member's scores stand as they are.

    `cache` keeps its encoders' vectors, and `folder` its answers. `seen` has the keys of its own labelled rows.
    """

    members: dict[str, Model]
    decision: AspectDecision | None = None
    cache: Path | None = None
    folder: Path | None = None
    checked: bool = True
    seen: np.ndarray = field(default_factory=lambda: row_keys(()))

    @property
    def reuses_vectors(self) -> bool:
        """Whether passages cost it much less than reviews do. A linear model reads anything quickly."""
        return all(_has_word_vectors(member) or member.config.model == "linear" for member in self.members.values())

    def quickest_member(self) -> "Teacher | None":
        """Of a blend of networks, the one with the narrowest vectors, alone and as sure of itself as the blend."""
        widths = {name: one.embedders.width for name, one in self.members.items() if isinstance(one, NeuralModel)}
        if not (self.decision and self.reuses_vectors and widths and len(self.members) > 1):
            return None
        name = min(widths, key=widths.__getitem__)
        alone = replace(self.decision, weights=self.decision.weights.sum(0, keepdims=True))
        return replace(self, members={name: self.members[name]}, decision=alone)

    def _calibrated(self, scores: list[np.ndarray]) -> np.ndarray:
        return (self.decision.probabilities(np.stack(scores)) if self.decision else scores[0]).astype(np.float32)

    def _remembered(self, read: Callable[[], np.ndarray], *question: object) -> np.ndarray:
        if not self.folder:
            return read()
        if not (file := self.folder / f"{digest(list(self.members), *question)}.npz").is_file():
            write_arrays(file, probabilities=read())
        return read_arrays(file)["probabilities"]

    def review_probabilities(self, texts: Sequence[str], what: str = "reviews") -> np.ndarray:
        """[N, A, C], for one text or more."""
        characters = np.cumsum([len(text) + 1 for text in texts])
        size = _CHARACTERS_IN_A_FILE if self.folder else _CHARACTERS_AT_ONCE
        bounds = [0, *np.flatnonzero(np.diff(characters // size)) + 1, len(texts)]

        def read(part: Sequence[str]) -> np.ndarray:
            return self._calibrated([member.scores(part, self.cache) for member in self.members.values()])

        parts = []
        with progress(f"Teacher, {len(texts):,} {what}", characters[-1]) as report:
            for start, end in pairwise(bounds):
                parts.append(self._remembered(partial(read, texts[start:end]), texts[start:end]))
                report(characters[end - 1])
        return np.concatenate(parts)

    def passage_probabilities(self, texts: Sequence[str], passages: Sequence[Passage]) -> np.ndarray:
        """[passages, A, C], for one passage or more of these texts."""

        def read() -> np.ndarray:
            readers = [_passage_reader(member, texts, self.cache) for member in self.members.values()]
            parts = []
            with progress(f"Teacher, {len(passages):,} passages", len(passages)) as report:
                for turn, start in enumerate(range(0, len(passages), _PASSAGES_IN_A_TURN)):
                    report(start)
                    part = passages[start : start + _PASSAGES_IN_A_TURN]
                    parts.append(self._calibrated([reader(part, turn) for reader in readers]))
            return np.concatenate(parts)

        return self._remembered(read, digest_each(texts), np.concatenate(passages), list(map(len, passages)))
