"""What a report finds in the words: the problems, the changes over time and the most wanted features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from aspectkit.pipeline.report.findings._changes import Change, find_changes
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._periods import Calendar
from aspectkit.pipeline.report.findings._problems import Problem, find_problems, installed_encoder, problem_of
from aspectkit.pipeline.report.findings._releases import Releases
from aspectkit.pipeline.report.findings._terms import TermIndex, stems_in
from aspectkit.pipeline.report.findings._verdicts import KINDS, Verdicts

_MOST_PROBLEMS, _MOST_CHANGES, _MOST_WISHES = 30, 25, 8
Exclusions = Mapping[int, list[str]]  # for a review, the names of the problems that a person has taken it out of


@dataclass(frozen=True)
class Event:
    """A change with the problem that it is about, at any time. A burst with no clear cause has none."""

    change: Change
    problem: Problem | None


@dataclass(frozen=True)
class Topics:
    """`problems` begins with those of the `events` that go on."""

    problems: list[Problem]
    events: list[Event]
    wishes: list[Problem]


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[..., 0] < second[..., 1]) & (second[..., 0] < first[..., 1])


def covering_aspect(verdicts: Verdicts, problem: Problem) -> int | None:
    """The aspect, if any, whose evidence is often the problem's own clause. Without evidence, a complaint will do.

    Any complaint bears on an overall aspect, which therefore covers none.
    """
    evidence = verdicts.spans[problem.reviews]
    covers = verdicts.labelled(verdicts.measure, problem.reviews)
    if evidence.any():
        covers = covers & _overlap(evidence, problem.spans[:, None])
    shares = covers.sum(0) / max(len(covers), 1) * ~verdicts.are_overall
    return int(shares.argmax()) if shares.max() >= 0.4 else None


def _unpraised(index: TermIndex, verdicts: Verdicts) -> np.ndarray:
    """The clauses that the model does not give as evidence of praise."""
    praised = np.zeros(len(index.reviews), bool)
    for aspect, is_praise in enumerate(verdicts.probabilities["praise"].T > 0.5):
        praised |= is_praise[index.reviews] & _overlap(verdicts.spans[index.reviews, aspect], index.spans)
    return ~praised


def _excluded(problem: Problem, exclusions: Exclusions) -> list[int]:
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
) -> Topics:
    """A complaint is a review with three stars or fewer, or one that reports a fault or likely criticises an aspect."""
    index = TermIndex(export.texts)
    kinds = dict(
        zip(
            KINDS,
            np.zeros((len(KINDS), len(export)), bool) if verdicts.kinds is None else verdicts.kinds.T,
            strict=True,
        )
    )
    complaints = (export.stars <= 3) | (verdicts.probabilities["complaint"].max(1) > 0.5) | kinds["fault"]
    everywhere = np.ones(len(index.reviews), bool)

    def corrected(problem: Problem) -> Problem:
        return problem.only(~np.isin(problem.reviews, _excluded(problem, exclusions)))

    def event(change: Change) -> Event:
        if not change.clear:
            return Event(change, None)
        problem = corrected(problem_of(index, change.terms, everywhere, np.isin(index.reviews, change.reviews)))
        return Event(
            change if change.burst else replace(change, reviews=np.intersect1d(change.reviews, problem.reviews)),
            problem,
        )

    events = list(map(event, find_changes(index, calendar, releases, complaints)[:_MOST_CHANGES]))
    live = [(event.change.terms, event.problem) for event in events if event.problem and not event.change.ended]
    encoder = installed_encoder()
    only_asks = kinds["request"] & ~kinds["fault"]
    allowed = _unpraised(index, verdicts) & ~only_asks[index.reviews]
    standing = map(corrected, find_problems(index, complaints, allowed, [terms for terms, _ in live], encoder))
    gravest = sorted(standing, key=lambda problem: -_severity(export.stars[problem.reviews]))[:_MOST_PROBLEMS]
    wishes = map(corrected, find_problems(index, kinds["request"], everywhere, [], encoder))
    most_wanted = sorted(wishes, key=lambda wish: -len(wish.reviews))[:_MOST_WISHES]
    return Topics([problem for _, problem in live] + gravest, events, most_wanted)
