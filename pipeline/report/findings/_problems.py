"""Problems: specific complaints, each a few terms and the clauses that hold them, named by one of those clauses."""

from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.feature_extraction.text import TfidfVectorizer

from aspectkit.pipeline.encoders._catalogue import MULTILINGUAL
from aspectkit.pipeline.encoders._finding import is_installed
from aspectkit.pipeline.report.findings._terms import FEWEST_REVIEWS, WORD_LISTS, TermIndex

if TYPE_CHECKING:
    from aspectkit.pipeline.encoders._encoder import Encoder

# These were chosen by reading the problems of the YouTube, Snapchat and Meituan exports.
_MOST_SEEDS = 80
_LEAST_COHERENCE = 0.27  # the mean cosine between two clauses of a term
_LEAST_KEYNESS = 8
_PHRASES_COMPARED = 8
_WIDEST = {"encoder": 0.42, "letters": 0.55}  # the mean cosine distance at which two problems stay apart


@dataclass(frozen=True)
class Topic:
    """Reviews that say one thing. `spans` has the clause in which each does, and `weights` how well, from 0 to 1."""

    name: str
    reviews: np.ndarray
    spans: np.ndarray
    weights: np.ndarray

    def only(self, keep: np.ndarray) -> "Topic":
        return Topic(self.name, self.reviews[keep], self.spans[keep], self.weights[keep])


def topic_of(index: TermIndex, clauses: np.ndarray, name: str | None = None) -> Topic:
    """Each review is there with its most typical clause."""
    typicality = index.typicality(clauses)
    order = np.argsort(-typicality, kind="stable")
    reviews, best = np.unique(index.reviews[clauses[order]], return_index=True)
    return Topic(name or index.phrases(clauses)[0], reviews, index.spans[clauses[order[best]]], typicality[order[best]])


def _candidates(index: TermIndex, terms: np.ndarray, allowed: np.ndarray) -> list[int]:
    """Those of the terms that name something, the commonest and most coherent first.

    The clauses of a turn of speech have little else in common, and its words are as common in any text.
    """
    holders = index.in_clauses[:, terms].tocsr()[allowed]
    sizes = holders.sum(0)
    sums = holders.T @ index.vectors[allowed]
    coherence = ((sums * sums).sum(1) - sizes) / np.maximum(sizes * (sizes - 1), 1)
    is_fit = (sizes >= FEWEST_REVIEWS) & (coherence >= _LEAST_COHERENCE) & (index.keyness[terms] >= _LEAST_KEYNESS)
    return terms[is_fit][np.argsort(-(np.sqrt(sizes) * coherence)[is_fit], kind="stable")].tolist()


def _seeds(index: TermIndex, terms: list[int], allowed: np.ndarray, known: list[list[int]]) -> list[list[int]]:
    """Each term starts a problem, unless earlier problems have many of its clauses. If one has most, it joins that."""
    seeds = list(map(list, known))
    owners = np.full(len(allowed), -1)
    for number, seed in enumerate(seeds):
        owners[index.clauses_with(seed)] = number
    for term in terms:
        clauses = index.clauses_with([term], allowed)
        free, *shares = np.bincount(owners[clauses] + 1, minlength=2) / len(clauses)
        if max(shares) >= 0.65:
            number = int(np.argmax(shares))
            seeds[number].append(term)
        elif free >= 0.65 and len(seeds) < _MOST_SEEDS:
            number = len(seeds)
            seeds.append([term])
        else:
            continue
        owners[clauses[owners[clauses] < 0]] = number
    return seeds


def installed_encoder() -> "Encoder | None":
    """A report downloads nothing."""
    if not is_installed(MULTILINGUAL):
        return None
    from aspectkit.pipeline.encoders._encoder import CPU
    from aspectkit.pipeline.reader._network import shared_encoder

    return shared_encoder(MULTILINGUAL, CPU, True)


def _clusters(phrases: list[list[str]], encoder: "Encoder | None") -> list[int]:
    """A number for each list, shared by those whose phrases mean the same, or without an encoder look alike."""
    if encoder:
        encoded = encoder.encode(list(chain(*phrases)), title="Comparing problems")
        vectors = np.array([part.mean(0) for part in np.split(encoded, np.cumsum(list(map(len, phrases)))[:-1])])
        vectors -= vectors.mean(0)  # all complaints are somewhat alike
    else:
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True)
        vectors = letters.fit_transform(map(" ".join, phrases)).toarray()
    widest = _WIDEST["encoder" if encoder else "letters"]
    return fcluster(linkage(vectors, "average", "cosine"), widest, "distance").tolist()


def find_problems(
    index: TermIndex,
    among: np.ndarray,
    allowed: np.ndarray,
    sure: np.ndarray,
    known: list[list[int]],
    encoder: "Encoder | None",
) -> list[tuple[list[int], Topic]]:
    """In the `allowed` clauses of the reviews that `among` marks, beside the `known` ones. Each has its terms.

    A term must be clearly commoner in those reviews than in the others, or often stand in a clause that is `sure`.
    """
    counts, totals, usual = among @ index.in_reviews, index.in_reviews.sum(0), among.mean()
    shares = counts / totals
    is_telling = shares - usual > 3 * np.sqrt(usual * (1 - usual) / totals)
    is_telling |= sure @ index.in_clauses >= 0.25 * index.in_clauses.sum(0)
    least_share = min(max(0.6, usual - 0.05), 3 * usual)
    is_benign = index.are_negated & (shares < 0.75 * least_share)  # such as "not expensive"
    allowed = allowed & among[index.reviews] & (index.in_clauses @ is_benign == 0)
    terms = np.flatnonzero((counts >= FEWEST_REVIEWS) & (shares >= least_share) & is_telling)
    seeds = _seeds(index, _candidates(index, terms, allowed), allowed, known) if len(terms) else known
    if len(seeds) == len(known):
        return []
    clauses = [index.clauses_with(seed[:1], allowed if n >= len(known) else None) for n, seed in enumerate(seeds)]
    phrases = [index.phrases(own)[:_PHRASES_COMPARED] for own in clauses]
    clusters = _clusters(phrases + [[phrase] for phrase in WORD_LISTS["speech"]], encoder)
    taken = {*clusters[: len(known)], *clusters[len(seeds) :]}
    joined: dict[int, list[int]] = {}
    for cluster, seed in zip(clusters, seeds, strict=False):
        if cluster not in taken:
            joined.setdefault(cluster, []).extend(seed)
    problems = [(terms, topic_of(index, index.clauses_with(terms, allowed))) for terms in joined.values()]
    return [(terms, problem) for terms, problem in problems if len(problem.reviews) >= FEWEST_REVIEWS]
