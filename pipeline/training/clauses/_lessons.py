"""The texts that the clause network learns from, with their targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from aspectkit.features.labels._augment import packed_reviews, spliced_reviews
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import UNKNOWN
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.training.clauses._context import Clauses, context_of, units
from aspectkit.pipeline.training.clauses._pseudo_labels import ClauseLabels, negation_parts, pseudo_labels

_MOST_CLAUSES = 120_000
_LONGEST_CLAUSE = 14  # words of an alphabet, or Chinese characters
_SHORT_WEIGHT = 0.3
_TEXTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Lessons:
    """`targets` is [N, A, C], and a cell's sum is its weight in the loss."""

    texts: list[str]
    targets: np.ndarray

    def __add__(self, other: "Lessons") -> "Lessons":
        return Lessons(self.texts + other.texts, np.concatenate([self.targets, other.targets], dtype=np.float32))


def _scores(folds: NeuralModel, texts: Sequence[str]) -> np.ndarray:
    parts = (texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE))
    return np.concatenate([folds.scores(part) for part in parts])


def shortest_usual(corpus: Corpus) -> float:
    """The folds are trusted from this length on."""
    return float(np.percentile([len(text) for text in corpus.texts], 5))


def labelled_lessons(folds: NeuralModel, corpus: Corpus) -> Lessons:
    """A true label counts as much as the folds' probabilities."""
    targets = _scores(folds, corpus.texts) + corpus.weighted_targets() * (corpus.labels != UNKNOWN)[..., None]
    return Lessons(list(corpus.texts), targets / targets.sum(-1, keepdims=True))


def review_lessons(
    folds: NeuralModel, corpus: Corpus, unlabelled: Sequence[str], characters: int, rng: np.random.Generator
) -> Lessons:
    """About this much text that the folds have not been fitted to, in reviews as long as the labelled ones."""
    real = packed_reviews(unlabelled, shortest_usual(corpus), characters * 9 // 10)
    texts = [*real, *spliced_reviews(corpus.texts, characters - sum(map(len, real)), rng)]
    return Lessons(texts, _scores(folds, texts))


def _chosen_clauses(known: Clauses, labelled: int, rng: np.random.Generator) -> np.ndarray:
    """First those that recur, those of short reviews, and those whose review is labelled."""
    sizes = np.array([len(review) for review in known.reviews])
    worth = known.occurrences.T @ np.where(np.arange(len(sizes)) < labelled, 0.3, 1 / sizes.clip(1))
    short = np.flatnonzero([len(units(text)) <= _LONGEST_CLAUSE for text in known.texts])
    return short[np.argsort(-worth[short] * rng.uniform(0.5, 1, len(short)))[:_MOST_CLAUSES]]


@dataclass(frozen=True)
class _ClausePool:
    texts: list[str]
    labels: ClauseLabels
    chances: np.ndarray

    def draw(self, sizes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        numbers = rng.choice(len(self.texts), sizes.sum(), p=self.chances / self.chances.sum())
        return np.split(numbers, sizes.cumsum()[:-1])


def _clause_pool(
    folds: NeuralModel, labelled: Lessons, corpus: Corpus, unlabelled: Sequence[str], rng: np.random.Generator
) -> _ClausePool | None:
    known = Clauses.of([*corpus.texts, *unlabelled])
    chosen = _chosen_clauses(known, len(corpus), rng)
    if not len(chosen):
        return None
    texts = [known.texts[number] for number in chosen]
    parts = filter(str.strip, chain.from_iterable(map(negation_parts, texts)))
    texts = list(dict.fromkeys([*texts, *parts]))
    scores = labelled.targets
    if unlabelled:  # one fold is enough to tell a review's mood
        scores = np.concatenate([scores, _scores(folds.with_networks(folds.networks[:1]), unlabelled)])
    assert folds.embedders.words
    context = context_of(texts, known, scores, folds.segmenter, folds.embedders.words)

    places = np.full(len(known.texts), -1)
    places[chosen] = np.arange(len(chosen))
    reviews = [places[review][places[review] >= 0] for review in known.reviews[: len(corpus)]]
    meanings = corpus.schema.meanings[1:]
    negative = meanings.index("negative") if "negative" in meanings else None
    alone = ClauseLabels.of(_scores(folds, texts))
    labels = pseudo_labels(texts, alone, context, reviews, corpus.labels, negative)
    lengths = np.array([len(text) for text in texts])
    trusted = lengths >= shortest_usual(corpus)
    labels.mentions[trusted] = alone.mentions[trusted]
    labels.polarities[trusted] = alone.polarities[trusted]

    counts = np.zeros(len(texts))
    counts[: len(chosen)] = known.occurrences.sum(0).A1[chosen]
    # Where the folds were corrected, the whole reviews teach their mistake, so the clause must come up more often.
    corrections = (labels.mentions * np.abs(labels.polarities - alone.polarities).max(-1)).max(1)
    chances = np.sqrt(counts / lengths) * (0.3 + labels.mentions.max(1) + 6 * corrections**2)
    return _ClausePool(texts, labels, chances)


def _off_topic(pool: _ClausePool, count: int, rng: np.random.Generator) -> list[str]:
    """This many paddings, of clauses that mention nothing."""
    silent = replace(pool, chances=(pool.labels.mentions.max(1) < 0.1) * (pool.chances > 0) + 0.0)
    if not silent.chances.any():
        return [""] * count
    drawn = silent.draw(rng.integers(2, 40, count), rng)
    return ["。".join(pool.texts[number] for number in numbers) for numbers in drawn]


def clause_lessons(
    folds: NeuralModel, labelled: Lessons, corpus: Corpus, unlabelled: Sequence[str], rng: np.random.Generator
) -> Lessons:
    """Single clauses, a few in a row, and a few that are lost in text about other things."""
    pool = _clause_pool(folds, labelled, corpus, unlabelled, rng)
    if pool is None:
        return Lessons([], labelled.targets[:0])
    count = len(pool.texts)
    groups = pool.draw(rng.choice([1, 2, 3, 4], count, p=[0.76, 0.12, 0.08, 0.04]), rng)
    # Reviewers run clauses together, too.
    marks = rng.choice(["，", ""], count, p=[0.7, 0.3])
    texts = [_joined([pool.texts[number] for number in group], mark) for group, mark in zip(groups, marks, strict=True)]
    for row, padding in enumerate(_off_topic(pool, count // 50 + 1, rng)):
        texts[row] = f"{texts[row]}。{padding}"
    return Lessons(texts, _SHORT_WEIGHT * np.array([pool.labels.joined(group) for group in groups]))


def _joined(clauses: list[str], mark: str) -> str:
    """Words of an alphabet stay apart."""
    return (mark or " " * any(clause[-1].isascii() for clause in clauses)).join(clauses)
