"""Months, and the periods that a report compares. A month is a number: twelve times its year, plus 0 to 11."""

from dataclasses import dataclass

import numpy as np

from aspectkit.pipeline.report.findings._export import UNDATED

_FEWEST_IN_A_STRATUM = 50


def month_name(month: int) -> str:
    return f"{month // 12:04}-{month % 12 + 1:02}"


@dataclass(frozen=True)
class Period:
    """Both ends are part of it."""

    first: int
    last: int

    def __len__(self) -> int:
        return self.last - self.first + 1

    def holds(self, months: np.ndarray) -> np.ndarray:
        return (self.first <= months) & (months <= self.last)

    def before(self, length: int) -> "Period":
        return Period(self.first - length, self.first - 1)

    def to_json(self) -> list[str]:
        return [month_name(self.first), month_name(self.last)]


@dataclass(frozen=True)
class Calendar:
    """`changes` pairs the recent period, and the latest months if they are fewer, each with the period before it."""

    span: Period | None
    changes: list[tuple[Period, Period]]

    @property
    def recent(self) -> Period | None:
        return self.changes[0][0] if self.changes else None

    def is_recent(self, period: Period) -> bool:
        return self.recent is None or period.last >= self.recent.first

    def quarters(self) -> list[Period]:
        if self.span is None:
            return []
        starts = range(self.span.first // 3 * 3, self.span.last + 1, 3)
        return [Period(max(start, self.span.first), min(start + 2, self.span.last)) for start in starts]


def _last_full_month(dated: np.ndarray) -> int:
    """The last month but those that hold next to nothing, so that a few late rows move no period."""
    present, counts = np.unique(dated, return_counts=True)
    from_the_end = counts[::-1].cumsum()
    return int(present[::-1][from_the_end > np.median(counts[-12:]) / 8][0])


def calendar_of(months: np.ndarray) -> Calendar:
    dated = months[months != UNDATED]
    if not len(dated):
        return Calendar(None, [])
    span = Period(int(dated.min()), int(dated.max()))
    end = _last_full_month(dated)
    half = (end - span.first + 1) // 2
    length = next((length for length in (12, 6, 3) if length <= half), half)
    changes = []
    for recent_months in (length, 3) if length > 3 else (length,) if length else ():
        period = Period(end - recent_months + 1, span.last)
        changes.append((period, period.before(length)))
    return Calendar(span, changes)


def strata(months: np.ndarray) -> list[np.ndarray]:
    """The places of each quarter's reviews. Thin quarters join their neighbours; undated reviews count as the first."""
    quarters = months // 3
    order = quarters.argsort(kind="stable")
    cuts = [0]
    for end in np.unique(quarters, return_counts=True)[1].cumsum().tolist():
        if min(end - cuts[-1], len(months) - end) >= _FEWEST_IN_A_STRATUM:
            cuts.append(end)
    return np.split(order, cuts[1:])
