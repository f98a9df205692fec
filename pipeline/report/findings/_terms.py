"""An index of the reviews' clauses by their terms. A term is a word's stem, or two that stand close together."""

import re
import tomllib
from array import array
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import rjieba
import snowballstemmer
import wordfreq
from scipy import sparse
from sklearn.preprocessing import normalize

from aspectkit.features.text._text import normalise, stretches

FEWEST_REVIEWS = 8  # of a problem or a change
WORD_LISTS = tomllib.loads((Path(__file__).parent / "words.toml").read_text(encoding="utf-8"))
_HAN = re.compile("[\u3400-\u9fff]")
_WORD = re.compile("[\u3400-\u9fff]+|[^\\W\\d_\u3400-\u9fff]+(?:['’][a-z]+)?")
# A clause also ends at a conjunction, and at a phrase whose negation denies nothing.
_BREAK = re.compile(
    r"\s(?:but|because|although|however|so(?= i | it | you )|which|please)\s|\s[-–]\s|[():]"
    r"|\b(?:don['’]?t (?:know|understand)(?: why| if)?|no matter|for no reason|not sure|not only)\b"
    r"|不知道|没注意|没想到|是不是|能不能"
)
_LINK = "and|but|so|also|now|then|plus|or|just"
_LOOSE_ENDS = re.compile(
    rf"^(?:(?:{_LINK})\s|而且|但是|就是|不过|结果|还有|然后|[\W_])+|(?:\s(?:{_LINK}|i))+$", re.IGNORECASE
)
_FILLER_TAGS = "ucpdryefmqt"  # jieba's particles, conjunctions, prepositions, adverbs, pronouns, numbers and the like
_LONGEST_NAME = 80
_NOT = "not"
_stem = snowballstemmer.stemmer("english").stemWord


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset(map(_stem, WORD_LISTS[name].split()))


def _words(clause: str) -> list[str]:
    return [word for run in _WORD.findall(clause) for word in (rjieba.cut(run) if _HAN.match(run) else [run])]


def _stem_of(word: str) -> str:
    """Empty for a filler."""
    stem = _stem(re.split("['’]", word)[0])
    if word.endswith(("n't", "n’t")) or stem in _listed("negations"):
        return _NOT
    if stem in _listed("general"):
        return stem
    is_filler = all(tag[0] in _FILLER_TAGS for _, tag in rjieba.tag(word)) if _HAN.match(word) else len(stem) < 2
    return "" if is_filler or stem in _listed("fillers") else stem


def stems_in(text: str) -> set[str]:
    """Those that could be terms alone."""
    return set(map(_stem_of, _words(normalise(text).lower()))) - _listed("general") - {"", _NOT}


def _trimmed(clause: str) -> str:
    phrase = " ".join(_LOOSE_ENDS.sub("", clause).split()) or clause
    return phrase if len(phrase) <= _LONGEST_NAME else f"{phrase[:_LONGEST_NAME]}…"


def _finds_fault(text: str) -> bool:
    words = _words(normalise(text).lower())
    return any(_stem_of(word) == _NOT or _stem(word) in _listed("faults") for word in words)


class _Numbers(dict[str, int]):
    """From a word to the number of its stem, which is -1 for a filler."""

    def __init__(self) -> None:
        self.stems = {"": -1, _NOT: 0}

    def __missing__(self, word: str) -> int:
        self[word] = self.stems.setdefault(_stem_of(word), len(self.stems) - 1)
        return self[word]


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)


class TermIndex:
    """`reviews`, `spans` and `lengths` say whose each clause is, where it stands, and how many words it has.

    `stems` is [clauses, stems], `in_clauses` [clauses, terms] and `in_reviews` [reviews, terms].
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        numbers = _Numbers()
        places, tokens = array("i"), array("i")
        for review, text in enumerate(texts):
            folded = _BREAK.sub(lambda match: "," * len(match[0]), normalise(text).lower())
            for start, end in stretches(folded):
                words = _words(folded[start:end])
                tokens.extend(map(numbers.__getitem__, words))
                places.extend((review, start, end, len(words)))
        table = np.array(places, np.int32).reshape(-1, 4)
        self.reviews, self.spans, self.lengths = table[:, 0], table[:, 1:3], table[:, 3]
        self.stem_names = list(numbers.stems)[1:]
        stems = np.array(tokens, np.int32)
        clauses = np.repeat(np.arange(len(table), dtype=np.int32), self.lengths)[stems >= 0]
        stems = stems[stems >= 0]
        self.stems = _incidence(clauses, stems, (len(table), len(self.stem_names)))
        self._is_general = np.array([stem in _listed("general") for stem in self.stem_names])
        self._index_terms(clauses, stems)
        self._numbers = numbers

    def _index_terms(self, clauses: np.ndarray, stems: np.ndarray) -> None:
        """A term's key holds its two stems, in either order. A single stem is paired with itself."""
        size = len(self.stem_names)
        is_general = self._is_general | (np.arange(size) == 0)
        is_common = np.bincount(stems, minlength=size) >= FEWEST_REVIEWS
        keys, holders = [], []
        for distance in range(3):
            first, second = stems[: len(stems) - distance], stems[distance:]
            is_term = clauses[: len(first)] == clauses[distance:]
            is_term &= is_common[first] & is_common[second] & ~(is_general[first] & is_general[second])
            keys.append((np.minimum(first, second).astype(np.int64) * size + np.maximum(first, second))[is_term])
            holders.append(clauses[distance:][is_term])
        distinct, terms = np.unique(np.concatenate(keys), return_inverse=True)
        holding = np.concatenate(holders)
        in_reviews = _incidence(self.reviews[holding], terms, (len(self.texts), len(distinct)))
        kept = np.flatnonzero(in_reviews.sum(0) >= FEWEST_REVIEWS)
        self.in_reviews = in_reviews[:, kept].tocsc()
        self.in_clauses = _incidence(holding, terms, (len(self.reviews), len(distinct)))[:, kept].tocsc()
        self.pairs = np.column_stack(np.divmod(distinct[kept], size))

    @cached_property
    def keyness(self) -> np.ndarray:
        """For each term, how many times commoner one of its stems is here than in English or Chinese at large.

        A word that is in every other review, such as the product's name, is no key beside a general one.
        """
        usual = np.full(len(self.stem_names) + 1, 1e-6)
        for word, stem in self._numbers.items():
            usual[stem] += wordfreq.get_frequency_dict("zh" if _HAN.match(word) else "en", "small").get(word, 0)
        counts = self.stems.sum(0)
        is_vague = self._is_general[self.pairs].any(1) & (counts[self.pairs] > len(self.texts) / 6).any(1)
        return (counts / self.lengths.sum() / usual[:-1])[self.pairs].max(1) * ~is_vague

    @property
    def are_negated(self) -> np.ndarray:
        return self.pairs[:, 0] == 0

    def reviews_with(self, term: int) -> np.ndarray:
        return self.in_reviews.indices[self.in_reviews.indptr[term] : self.in_reviews.indptr[term + 1]]

    def holding(self, terms: Sequence[int]) -> np.ndarray:
        """Whether each review has one of the terms."""
        return np.bincount(self.in_reviews[:, terms].indices, minlength=len(self.texts)) > 0

    def clauses_with(self, terms: Sequence[int], allowed: np.ndarray | None = None) -> np.ndarray:
        clauses = np.unique(self.in_clauses[:, terms].indices)
        return clauses if allowed is None else clauses[allowed[clauses]]

    @cached_property
    def vectors(self) -> sparse.csr_array:
        """Each clause's stems at unit length, the rare ones weighing more."""
        rarity = np.log((len(self.reviews) + 1) / (self.stems.sum(0) + FEWEST_REVIEWS) + 1)
        return sparse.csr_array(normalize(self.stems * rarity.astype(np.float32)))

    def text_of(self, clause: int) -> str:
        start, end = self.spans[clause]
        return self.texts[self.reviews[clause]][start:end]

    def typicality(self, clauses: np.ndarray) -> np.ndarray:
        """How well each of these clauses says what they all say."""
        vectors = self.vectors[clauses]
        return vectors @ normalize(vectors.sum(0)[None] ** 0.6)[0]

    def phrases(self, clauses: np.ndarray) -> list[str]:
        """The best names among these clauses: typical, saying what is wrong, and short enough for a glance."""
        lengths = self.lengths[clauses]
        scores = self.typicality(clauses) * np.minimum(lengths / 4, 1) * 0.93 ** np.maximum(lengths - 6, 0)
        best = np.argsort(-scores, kind="stable")[:100]
        merits = {_trimmed(self.text_of(clauses[place])): scores[place] for place in best}
        return sorted(merits, key=lambda text: -merits[text] * (1.1 if _finds_fault(text) else 1))
