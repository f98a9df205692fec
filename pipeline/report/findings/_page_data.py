"""What the page's script draws from: the trends, and as many reviews as a page can hold."""

import calendar
from collections.abc import Sequence
from typing import Any

import numpy as np

from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._comparisons import Scope
from aspectkit.pipeline.report.findings._periods import UNDATED
from aspectkit.pipeline.report.findings._statistics import sums_by, wilson
from aspectkit.pipeline.report.findings._verdicts import MEASURES

THIN = 30  # reviews; a point with fewer is faded
_MOST_POINTS = 48
_TREND_NUMBERS = 450_000
_REVIEW_BYTES = 6_000_000
_LONGEST_REVIEW = 20_000  # characters; a longer one is in the page only if there is room for all
_REVIEWS_A_LINK = 40


def is_last_month_partial(analysis: Analysis) -> bool:
    last = max(analysis.export.days)
    return len(last) == 10 and int(last[8:]) < calendar.monthrange(int(last[:4]), int(last[5:7]))[1] - 2


def _step(months: np.ndarray) -> int:
    """Months, quarters, half years or years: the shortest that are mostly not thin, if enough points remain."""
    for step, longer in ((1, 3), (3, 6), (6, 12)):
        counts = np.unique(months // step, return_counts=True)[1]
        fits = np.ptp(months // step) < _MOST_POINTS
        if fits and (np.median(counts) >= THIN or np.ptp(months // longer) < 3):
            return step
    return 12


def _trend(analysis: Analysis, scope: Scope, topics: Sequence[int]) -> dict[str, Any] | None:
    """Rates are in hundredths of a percent, as [topics][value, low, high][points]."""
    rows = scope.rows(analysis.export)
    rows = rows[analysis.export.months[rows] != UNDATED]
    if not len(rows):
        return None
    step = _step(analysis.export.months[rows])
    points, codes = np.unique(analysis.export.months[rows] // step, return_inverse=True)
    reviews, counts = sums_by(codes, len(points), analysis.values[np.ix_(rows, topics)])
    rates = np.stack([counts / reviews, *wilson(counts, reviews)]).transpose(2, 0, 1)
    return {
        "step": step,
        "starts": (points * step).tolist(),
        "reviews": reviews[:, 0].tolist(),
        "rates": dict(zip(topics, np.rint(10_000 * rates).astype(int).tolist(), strict=True)),
    }


def scope_key(scope: Scope) -> str:
    return "" if scope.grouping is None else f"{scope.grouping}:{scope.group}"


def trends(analysis: Analysis, scopes: Sequence[Scope], topics: Sequence[int]) -> dict[str, Any]:
    """For as many of the scopes as there is room for."""
    found = {}
    room = _TREND_NUMBERS
    for scope in scopes:
        if room > 0 and (trend := _trend(analysis, scope, topics)):
            found[scope_key(scope)] = trend
            room -= 3 * len(topics) * len(trend["starts"])
    return found


def _chosen_reviews(analysis: Analysis, quoted: Sequence[int], links: Sequence[tuple[int, Scope]]) -> np.ndarray:
    """All, if they fit. Else the quoted ones, some for each finding and theme, and a random sample of the rest."""
    export = analysis.export
    marks = (analysis.verdicts.chances["mention"] > 0.5).sum(1) + analysis.values[:, len(analysis.aspects) :].sum(1)
    # In JSON, a mark of markup or a control character takes six bytes.
    sizes = np.array([len(text.encode()) + 5 * sum(map(text.count, "<>&'\n\r\t\"\\")) for text in export.texts])
    sizes = sizes + 45 + 22 * marks
    if sizes.sum() <= _REVIEW_BYTES:
        return np.arange(len(export))
    random = np.random.default_rng(0)
    turns = random.uniform(2, 3, len(export))
    turns[analysis.values.max(1) > 0.5] **= 0.5
    for topic, scope in links:
        rows = scope.rows(export)
        rows = random.permutation(rows[analysis.values[rows, topic] > 0.5])[:_REVIEWS_A_LINK]
        turns[rows] = np.minimum(turns[rows], np.arange(len(rows)) / _REVIEWS_A_LINK)
    turns[sizes > 3 * _LONGEST_REVIEW] = 4
    turns[list(quoted)] = -1
    order = turns.argsort(kind="stable")
    return np.sort(order[sizes[order].cumsum() <= _REVIEW_BYTES])


def reviews(analysis: Analysis, quoted: Sequence[int], links: Sequence[tuple[int, Scope]]) -> dict[int, Any]:
    """A review is [text, day, stars, groups, marks], and a mark [topic, measure, percent, start, end]."""
    export = analysis.export
    chosen = _chosen_reviews(analysis, quoted, links)
    marks: dict[int, list[list[int]]] = {review: [] for review in chosen.tolist()}
    chances = np.stack([analysis.verdicts.chances[measure][chosen] for measure in MEASURES])
    for place, aspect in np.argwhere(chances[0] > 0.5).tolist():
        review = int(chosen[place])
        measure = int(np.flatnonzero(chances[:, place, aspect] > 0.5)[-1])
        sureness = round(100 * float(chances[measure, place, aspect]))
        marks[review].append([aspect, measure, sureness, *analysis.verdicts.spans[review, aspect].tolist()])
    for topic, theme in enumerate(analysis.themes, len(analysis.aspects)):
        for review, span, likeness in zip(theme.reviews.tolist(), theme.spans.tolist(), theme.likeness, strict=True):
            if review in marks:
                marks[review].append([topic, MEASURES.index("complaint"), round(100 * likeness), *span])

    def entry(review: int) -> list[Any]:
        stars = None if np.isnan(export.stars[review]) else int(export.stars[review])
        groups = [int(grouping.codes[review]) for grouping in export.groupings]
        return [export.texts[review], export.days[review], stars, groups, marks[review]]

    return {review: entry(review) for review in marks if export.texts[review]}
