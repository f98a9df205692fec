"""Training examples made of single clauses, which teach the student to read very short reviews."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.pipeline.models.aspects._neural import NeuralModel
from aspectkit.pipeline.training.student._context import DistinctClauses, context_of, units
from aspectkit.pipeline.training.student._phrases import bare_nouns, written_phrases, written_statements
from aspectkit.pipeline.training.student._pseudo_labels import ClauseLabels, negation_parts, pseudo_labels
from aspectkit.pipeline.training.student._teacher import Teacher, leading, usual_length

# The numbers in this module were tuned on the checks of benchmarks/short_reviews.py.
_MOST_UNLABELLED_CHARACTERS = 1_500_000
_MOST_CLAUSES = 60_000
_LONGEST_CLAUSE = 14  # words of an alphabet, or Chinese characters
_FOLDS_FOR_A_CLAUSE = 3
_SHORT_WEIGHT = 0.3
_PHRASE_SHARE = 0.25
_DRAWS = 4  # of a written phrase, which also comes alone
_WRITTEN_WEIGHT = 0.4


@dataclass(frozen=True)
class Examples:
    """`targets` is [N, A, C], and a cell's sum is its weight in the loss."""

    texts: list[str]
    targets: np.ndarray

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(self.texts + other.texts, np.concatenate([self.targets, other.targets], dtype=np.float32))


def _chosen_clauses(known: DistinctClauses, labelled: int, rng: np.random.Generator) -> np.ndarray:
    """First those that recur, those of short reviews, and those whose review is labelled."""
    sizes = np.array([len(review) for review in known.reviews])
    worth = known.occurrences.T @ np.where(np.arange(len(sizes)) < labelled, 0.3, 1 / sizes.clip(1))
    short = np.flatnonzero([len(units(text)) <= _LONGEST_CLAUSE for text in known.texts])
    return short[np.argsort(-worth[short] * rng.uniform(0.5, 1, len(short)))[:_MOST_CLAUSES]]


@dataclass(frozen=True)
class _ClausePool:
    texts: list[str]
    labels: ClauseLabels
    frequencies: np.ndarray

    def with_phrases(self, phrases: "_ClausePool") -> "_ClausePool":
        """They get a fixed share of the draws."""
        mentions = np.concatenate([self.labels.mentions, phrases.labels.mentions])
        polarities = np.concatenate([self.labels.polarities, phrases.labels.polarities])
        added = phrases.frequencies * _PHRASE_SHARE * self.frequencies.sum() / max(phrases.frequencies.sum(), 1)
        frequencies = np.concatenate([self.frequencies, added])
        return _ClausePool(self.texts + phrases.texts, ClauseLabels(mentions, polarities), frequencies)

    def examples(self, groups: Sequence[np.ndarray], texts: list[str], weight: float) -> Examples:
        """The `texts` are made of these groups of clauses."""
        return Examples(texts, weight * np.array([self.labels.joined(group) for group in groups]))

    def draw(self, sizes: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        numbers = rng.choice(len(self.texts), sizes.sum(), p=self.frequencies / self.frequencies.sum())
        return np.split(numbers, sizes.cumsum()[:-1])


def _clause_pool(
    folds: NeuralModel, corpus: Corpus, scores: np.ndarray, unlabelled: Sequence[str], rng: np.random.Generator
) -> _ClausePool | None:
    unlabelled = leading(unlabelled, _MOST_UNLABELLED_CHARACTERS)
    known = DistinctClauses.of([*corpus.texts, *unlabelled])
    chosen = _chosen_clauses(known, len(corpus), rng)
    if not len(chosen):
        return None
    texts = [known.texts[number] for number in chosen]
    parts = filter(str.strip, chain.from_iterable(map(negation_parts, texts)))
    texts = list(dict.fromkeys([*texts, *parts]))
    scores = scores / scores.sum(-1, keepdims=True).clip(1e-9)
    if unlabelled:  # one fold is enough to tell a review's mood
        first = Teacher({"fold": folds.with_networks(folds.networks[:1])})
        scores = np.concatenate([scores, first.review_probabilities(unlabelled)])
    assert folds.embedders.words
    context = context_of(texts, known, scores, folds.segmenter, folds.embedders.words)

    places = np.full(len(known.texts), -1)
    places[chosen] = np.arange(len(chosen))
    reviews = [places[review][places[review] >= 0] for review in known.reviews[: len(corpus)]]
    schema = corpus.schema
    meanings = schema.meanings[1:]
    negative = meanings.index("negative") if "negative" in meanings else None
    general = schema.aspects.index(schema.overall[0]) if schema.overall else None
    some = folds.with_networks(folds.networks[:_FOLDS_FOR_A_CLAUSE])
    alone = ClauseLabels.of(Teacher({"folds": some}).review_probabilities(texts, "clauses"))
    labels = pseudo_labels(texts, alone, context, reviews, corpus.labels, negative, general)
    lengths = np.array([len(text) for text in texts])
    trusted = lengths >= usual_length(corpus.texts)
    labels.mentions[trusted] = alone.mentions[trusted]
    labels.polarities[trusted] = alone.polarities[trusted]

    counts = np.zeros(len(texts))
    counts[: len(chosen)] = known.occurrences.sum(0).A1[chosen]
    # Where the folds were corrected, the whole reviews teach their mistake, so the clause must come up more often.
    corrections = (labels.mentions * np.abs(labels.polarities - alone.polarities).max(-1)).max(1)
    frequencies = np.sqrt(counts / lengths) * (0.3 + labels.mentions.max(1) + 6 * corrections**2)
    nouns = set(chain.from_iterable(bare_nouns(schema)))  # which the folds take for praise
    return _ClausePool(texts, labels, frequencies * [text.strip(":：、") not in nouns for text in texts])


def _off_topic(pool: _ClausePool, count: int, rng: np.random.Generator) -> list[str]:
    """This many paddings, of clauses that mention nothing."""
    silent = replace(pool, frequencies=(pool.labels.mentions.max(1) < 0.1) * (pool.frequencies > 0) + 0.0)
    if not silent.frequencies.any():
        return [""] * count
    drawn = silent.draw(rng.integers(2, 40, count), rng)
    return ["。".join(pool.texts[number] for number in numbers) for numbers in drawn]


def clause_examples(
    folds: NeuralModel, corpus: Corpus, scores: np.ndarray, unlabelled: Sequence[str], rng: np.random.Generator
) -> Examples:
    """Single clauses, a few in a row, and a few that are lost in text about other things.

    `scores` [N, A, C] are those of the reviews in the `corpus`.
    """
    pool = _clause_pool(folds, corpus, scores, unlabelled, rng)
    if pool is None:
        return Examples([], scores[:0])
    count = len(pool.texts)
    phrases = _ClausePool(*written_phrases(corpus.schema))
    pool = pool.with_phrases(phrases)
    groups = pool.draw(rng.choice([1, 2, 3, 4], count, p=[0.76, 0.12, 0.08, 0.04]), rng)
    # Reviewers run clauses together, too.
    marks = rng.choice(["，", ""], count, p=[0.7, 0.3])
    texts = [_joined([pool.texts[number] for number in group], mark) for group, mark in zip(groups, marks, strict=True)]
    for row, padding in enumerate(_off_topic(pool, count // 50 + 1, rng)):
        texts[row] = f"{texts[row]}。{padding}"
    examples = pool.examples(groups, texts, _SHORT_WEIGHT)
    for written in (phrases, _ClausePool(*written_statements(corpus.schema))):
        if written.texts:
            drawn = written.draw(np.ones(min(count, round(_DRAWS * written.frequencies.sum())), dtype=int), rng)
            examples += written.examples(drawn, [written.texts[number] for (number,) in drawn], _WRITTEN_WEIGHT)
    return examples


def _joined(clauses: list[str], mark: str) -> str:
    """Words of an alphabet stay apart."""
    return (mark or " " * any(clause[-1].isascii() for clause in clauses)).join(clauses)
