"""The report on predictions: who has which problem, and whether it is growing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from aspectkit.pipeline.report._page import write_page
from aspectkit.pipeline.report._rates import COMPLAINT, MENTION, OVERALL, Group, Tally

_MOST_GROUPS, _MOST_FINDINGS, _MOST_MONTHS = 100, 15, 36
_FEWEST_REVIEWS, _RECENT_MONTHS = 10, 3


@dataclass(frozen=True)
class Rate:
    expected: float
    reviews: int

    @property
    def value(self) -> float:
        return self.expected / self.reviews

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        spread = 1.96 * np.sqrt(max(self.reviews * self.value * (1 - self.value), 0) + 1.96**2 / 4)
        low, high = ((self.expected + 1.96**2 / 2 + side * spread) / (self.reviews + 1.96**2) for side in (-1, 1))
        return max(low, 0.0), min(high, 1.0)


def _rates(reviews: int, sums: np.ndarray) -> list[list[Rate]]:
    """[2][A]"""
    return [[Rate(value, reviews) for value in kind] for kind in sums.tolist()]


def _examples(tally: Tally, group: Group, aspect: int) -> list[str]:
    return [clause for _, clause in sorted(tally.examples.get((group, aspect), []), reverse=True)]


Contrast = tuple[Group, tuple[int, np.ndarray], tuple[int, np.ndarray]]


def _findings(tally: Tally, contrasts: list[Contrast], kind: int, rises_only: bool) -> list[dict[str, Any]]:
    """The differences that are hardest to put down to chance. A `significant` one survives Bonferroni's correction."""
    found = []
    for group, (count, before), (later, after) in contrasts:
        if min(count, later) >= _FEWEST_REVIEWS:
            pooled = ((before[kind] + after[kind] + 0.5) / (count + later + 1)).clip(0, 1)
            scores = (after[kind] / later - before[kind] / count) / np.sqrt(
                pooled * (1 - pooled) * (1 / count + 1 / later)
            )
            found += [(z, group, a, (before[kind, a], count), (after[kind, a], later)) for a, z in enumerate(scores)]
    bar = -ndtri(0.025 / max(len(found), 1))
    ranked = sorted(
        (entry for entry in found if (entry[0] if rises_only else abs(entry[0])) > 1.96),
        key=lambda entry: -abs(entry[0]),
    )
    return [
        {
            "group": group,
            "aspect": tally.schema.aspects[aspect],
            "before": Rate(*before),
            "after": Rate(*after),
            "significant": abs(z) > bar,
            "examples": _examples(tally, group, aspect)[:2],
        }
        for z, group, aspect, before, after in ranked[:_MOST_FINDINGS]
    ]


def _calendar(months: list[str]) -> list[str]:
    """Every month from the first of these to the last."""
    return np.arange(min(months), np.datetime64(max(months)) + 1, dtype="M8[M]").astype(str).tolist() if months else []


def summarise(tally: Tally) -> dict[str, Any]:
    kind = COMPLAINT if tally.has_complaints else MENTION
    totals = {group: tally.total(group) for group in list(tally.counts)}
    reviews, sums = totals[OVERALL]
    groups = sorted((group for group in totals if group != OVERALL), key=lambda group: (-totals[group][0], group))
    months = _calendar([month for month in tally.counts[OVERALL] if month])
    span = min(_RECENT_MONTHS, len(months) // 2)
    recent, earlier = months[len(months) - span :], months[len(months) - 2 * span : len(months) - span]
    against_rest: list[Contrast] = [(g, (reviews - totals[g][0], sums - totals[g][1]), totals[g]) for g in groups]
    over_time: list[Contrast] = [(g, tally.total(g, earlier), tally.total(g, recent)) for g in (OVERALL, *groups)]
    return {
        "tally": tally,
        "kind": kind,
        "reviews": reviews,
        "undated": tally.counts[OVERALL][""] if months else 0,
        "overall": _rates(reviews, sums),
        "order": np.argsort(-sums[kind], kind="stable").tolist(),
        "examples": [_examples(tally, OVERALL, aspect) for aspect in range(sums.shape[1])],
        "hot_spots": _findings(tally, against_rest, kind, rises_only=True),
        "changes": _findings(tally, over_time, kind, rises_only=False),
        "periods": (earlier, recent),
        "months": [(m, _rates(*tally.total(OVERALL, [m]))) for m in months[-_MOST_MONTHS:] if tally.counts[OVERALL][m]],
        "breakdowns": [
            {"column": column, "size": len(own), "rows": [(g[1], _rates(*totals[g])) for g in own[:_MOST_GROUPS]]}
            for column in tally.columns
            for own in [[group for group in groups if group[0] == column]]
        ],
    }


def write_prediction_report(tally: Tally, out: Path, language: str = "en") -> None:
    write_page("predictions", out, language, **summarise(tally))
