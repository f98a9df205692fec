"""What a report finds in the words: the problems, the changes over time and the most wanted features."""

import re
from dataclasses import replace

import numpy as np

from aspectkit.pipeline.report.findings._changes import Change, find_changes
from aspectkit.pipeline.report.findings._checking import Exclusions
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._periods import Calendar
from aspectkit.pipeline.report.findings._problems import Topic, find_problems, installed_encoder, topic_of
from aspectkit.pipeline.report.findings._releases import Releases
from aspectkit.pipeline.report.findings._terms import TermIndex, stems_in
from aspectkit.pipeline.report.findings._verdicts import Verdicts

_MOST_PROBLEMS, _MOST_CHANGES, _MOST_WISHES = 30, 25, 8
_NEARLY_ALL = 0.8  # where more reviews complain, too few are left to tell them from, and a negation must do
_ASKS = re.compile(
    r"\b(add|allow|bring|option|need|please|pls|should|want|wish|would|make it|let (us|me)|give (us|me))\b"
    r"|希望|建议|能不能|可不可以|最好|增加|就好了",
    re.IGNORECASE,
)


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[..., 0] < second[..., 1]) & (second[..., 0] < first[..., 1])


def covering_aspect(verdicts: Verdicts, problem: Topic) -> int | None:
    """The aspect, if any, whose evidence is often the problem's own clause. Without evidence, a complaint will do.

    Any complaint bears on an overall aspect, which therefore covers none.
    """
    evidence = verdicts.spans[problem.reviews]
    covers = verdicts.is_of(verdicts.measure)[verdicts.labels[problem.reviews]]
    if evidence.any():
        covers = covers & _overlap(evidence, problem.spans[:, None])
    shares = covers.sum(0) / max(len(covers), 1) * ~verdicts.are_overall
    return int(shares.argmax()) if shares.max() >= 0.4 else None


def _evidence(index: TermIndex, verdicts: Verdicts, measure: str) -> np.ndarray:
    """The clauses that the model gives as its evidence for a likely verdict of this measure."""
    evidence = np.zeros(len(index.reviews), bool)
    for aspect, is_likely in enumerate(verdicts.probabilities[measure].T > 0.5):
        evidence |= is_likely[index.reviews] & _overlap(verdicts.spans[index.reviews, aspect], index.spans)
    return evidence


def _asking(index: TermIndex, requests: np.ndarray) -> np.ndarray:
    """The clauses in which these reviews ask for something. The rest of a request is often a complaint."""
    asking = requests[index.reviews]
    for clause in np.flatnonzero(asking):
        start, end = index.spans[clause]
        asking[clause] = bool(_ASKS.search(index.texts[index.reviews[clause]][max(start - len("please "), 0) : end]))
    return asking


def _excluded(problem: Topic, exclusions: Exclusions) -> list[int]:
    """A problem's name may change from one report to the next, so half of the words will do."""
    own = stems_in(problem.name)

    def is_same(name: str) -> bool:
        return name == problem.name or 2 * len(own & stems_in(name)) >= max(min(len(own), len(stems_in(name))), 1)

    return [review for review, names in exclusions.items() if any(map(is_same, names))]


def _severity(stars: np.ndarray) -> float:
    """Low stars count for more than size, so that a rare and grave problem can lead."""
    rated = stars[~np.isnan(stars)]
    return float(np.sqrt(len(stars)) * (5 - rated.mean() if len(rated) else 1) ** 2)


def find_topics(
    export: Export, verdicts: Verdicts, calendar: Calendar, releases: Releases, exclusions: Exclusions
) -> tuple[list[Topic], list[Topic], list[Change]]:
    """The problems, the wishes and the changes. The problems begin with those of the changes that go on."""
    index = TermIndex(export.texts)
    faults, requests, *_ = np.zeros((2, len(export)), bool) if verdicts.kinds is None else verdicts.kinds.T
    complaints = (export.stars <= 3) | verdicts.complains | faults

    def corrected(topic: Topic) -> Topic:
        return topic.only(~np.isin(topic.reviews, _excluded(topic, exclusions)))

    def is_praise(topic: Topic) -> bool:
        is_praised = verdicts.probabilities["praise"][topic.reviews] > 0.5
        return (is_praised & _overlap(verdicts.spans[topic.reviews], topic.spans[:, None])).any(1).mean() > 0.5

    # Without stars, a fault outside every aspect is not known for a complaint. So any jump counts that is no praise.
    changes = find_changes(index, calendar, releases, complaints | np.isnan(export.stars))
    changes = [change for change in changes if change.burst or not is_praise(change.topic)][:_MOST_CHANGES]
    changes = [replace(change, topic=corrected(change.topic), whole=corrected(change.whole)) for change in changes]
    live = [
        c for c in changes if c.terms and not c.ended and 3 * complaints[c.topic.reviews].sum() > len(c.topic.reviews)
    ]
    encoder = installed_encoder()
    asking = _asking(index, requests)
    asked = find_problems(index, requests, asking, asking, [], encoder)
    wishes = (corrected(topic_of(index, index.clauses_with(terms), wish.name)) for terms, wish in asked)
    allowed = ~_evidence(index, verdicts, "praise") & ~(requests & ~faults)[index.reviews]
    sure = _evidence(index, verdicts, "complaint")
    if complaints.mean() > _NEARLY_ALL:
        sure |= index.in_clauses @ index.are_negated > 0
    known = [change.terms for change in live] + [terms for terms, _ in asked]
    standing = (corrected(problem) for _, problem in find_problems(index, complaints, allowed, sure, known, encoder))
    gravest = sorted(standing, key=lambda problem: -_severity(export.stars[problem.reviews]))[:_MOST_PROBLEMS]
    most_wanted = sorted(wishes, key=lambda wish: -len(wish.reviews))[:_MOST_WISHES]
    return [change.whole for change in live] + gravest, most_wanted, changes
