"""Everything that the encoder reads for the teacher. All that follows is arithmetic on these vectors."""

import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

from aspectkit.features.labels._description import Aspect
from aspectkit.pipeline.embedding._sentences import SentenceEncoder
from aspectkit.pipeline.runtime._sizing import is_chinese
from aspectkit.pipeline.weak._clauses import Clauses, choose_sample, has_chinese
from aspectkit.pipeline.weak._terms import find_matches, queries

TONES = ("negative", "neutral", "positive", "factual")

_WORDS_TO_READ = 300_000
_MOST_WORDS = 8000
_FEWEST_USES = 4


@dataclass(frozen=True)
class Reading:
    """The encoder's vectors of a `sample` of the clauses, of common `words`, of `queries` and of `phrases`.

    `matches` [clauses, A] marks the clauses with an aspect's terms, and `uses` [clauses, words] those with a word.
    """

    clauses: Clauses
    matches: np.ndarray
    sample: np.ndarray
    sample_vectors: np.ndarray
    words: list[str]
    uses: Any
    word_vectors: np.ndarray
    query_vectors: list[np.ndarray]
    phrases: list[str]
    phrase_tones: np.ndarray
    phrase_vectors: np.ndarray


def _phrases(chinese: bool) -> dict[str, int]:
    """Each with its place in TONES."""
    lists = tomllib.loads(Path(__file__).with_name("tones.toml").read_text(encoding="utf-8"))
    return {text: number for number, tone in enumerate(TONES) for text in lists[tone] if has_chinese(text) == chinese}


def _common_words(clauses: Clauses, sample: np.ndarray) -> list[str]:
    counts = Counter(word for row in sample for word in dict.fromkeys(clauses.words[row]) if word.isalpha())
    return [word for word, count in counts.most_common(_MOST_WORDS) if count >= _FEWEST_USES]


def read(clauses: Clauses, aspects: Sequence[Aspect], encoder: SentenceEncoder, seed: int) -> Reading:
    chinese = is_chinese(clauses.texts)
    matches = find_matches(aspects, clauses.texts)
    sample = choose_sample(clauses, matches, _WORDS_TO_READ, np.random.default_rng(seed))
    distinct, places = np.unique(np.array(clauses.texts, dtype=object)[sample], return_inverse=True)
    sample_vectors = encoder.encode(distinct.tolist(), f"Teacher, {len(distinct):,} clauses")[places]

    words = _common_words(clauses, sample)
    common = set(words)
    binariser = MultiLabelBinarizer(classes=words, sparse_output=True)
    uses = binariser.fit_transform(common.intersection(used) for used in clauses.words).astype(np.float32)

    phrases = _phrases(chinese)
    groups = [words, list(phrases), *(queries(aspect, chinese) for aspect in aspects)]
    vectors = encoder.encode([text for group in groups for text in group], "Teacher, words")
    word_vectors, phrase_vectors, *query_vectors = np.split(vectors, np.cumsum([len(group) for group in groups[:-1]]))
    return Reading(
        clauses=clauses,
        matches=matches,
        sample=sample,
        sample_vectors=sample_vectors,
        words=words,
        uses=uses,
        word_vectors=word_vectors,
        query_vectors=query_vectors,
        phrases=list(phrases),
        phrase_tones=np.array(list(phrases.values())),
        phrase_vectors=phrase_vectors,
    )
