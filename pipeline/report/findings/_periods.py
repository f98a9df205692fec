"""The calendar of an export: its step, its recent period and its bursts. A day is a number, counted from 1970."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

Step = Literal["day", "week", "month", "quarter"]
UNDATED = -(10**6)
_STEP_DAYS: dict[Step, int] = {"day": 1, "week": 7, "month": 30, "quarter": 91}
_MOST_STEPS = 52  # bars that a phone can show
_FEWEST_IN_A_STEP = 5
_FEWEST_IN_A_STRATUM = 50
_ENOUGH_TO_JUDGE = 200  # reviews, among which a rate of 10% is known to about four points
_BURST_RATIO = 4  # ordinary releases in the YouTube export raise the volume up to threefold
_BURST_EXCESS = 25


def day_name(day: int) -> str:
    return str(np.datetime64(day, "D"))


def step_starts(days: Any, step: Step) -> np.ndarray:
    """The first day of the step that holds each day. Weeks start on Monday."""
    days = np.asarray(days)
    if step in ("day", "week"):
        return days - (days + 3) % _STEP_DAYS[step]
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    months -= months % (3 if step == "quarter" else 1)
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(int)


@dataclass(frozen=True)
class Period:
    """Both days are part of it."""

    first: int
    last: int

    def __len__(self) -> int:
        return self.last - self.first + 1

    def holds(self, days: np.ndarray) -> np.ndarray:
        return (self.first <= days) & (days <= self.last)

    def steps(self, step: Step) -> list["Period"]:
        days = np.arange(self.first, self.last + 1)
        parts = np.split(days, np.flatnonzero(np.diff(step_starts(days, step))) + 1)
        return [Period(int(part[0]), int(part[-1])) for part in parts]

    @property
    def days(self) -> list[str]:
        return [day_name(self.first), day_name(self.last)]

    @property
    def months(self) -> list[str]:
        return [day[:7] for day in self.days]


@dataclass(frozen=True)
class Burst:
    """Days with several times the reviews that are `expected` from the weeks around them."""

    period: Period
    expected: float


class Calendar:
    """`days` has each review's day, or UNDATED. A date without a day of the month counts as the first."""

    def __init__(self, dates: list[str], step: Step | None = None) -> None:
        parsed = np.array(dates, "datetime64[D]")
        self.days = np.where(np.isnat(parsed), UNDATED, parsed.astype(int))
        self._dated = np.sort(self.days[self.days != UNDATED])
        self.span = Period(int(self._dated[0]), int(self._dated[-1])) if len(self._dated) else None
        self.step = step or self._fitting_step()

    def _count(self, period: Period) -> int:
        return int(self._dated.searchsorted(period.last, "right") - self._dated.searchsorted(period.first))

    def _fitting_step(self) -> Step:
        """The shortest that gives few enough bars, with reviews in most. The oldest tenth may be a thin tail."""
        if self.span is None:
            return "month"
        bulk = Period(int(self._dated[len(self._dated) // 10]), self.span.last)
        for step, longer in pairwise(_STEP_DAYS):
            counts = list(map(self._count, bulk.steps(step)))
            is_full = np.median(counts) >= _FEWEST_IN_A_STEP or len(bulk) < 4 * _STEP_DAYS[longer]
            if len(counts) <= _MOST_STEPS and is_full:
                return step
        return "quarter"

    @cached_property
    def bars(self) -> list[Period]:
        """The steps that a chart shows."""
        return self.span.steps(self.step)[-_MOST_STEPS - 8 :] if self.span else []

    @cached_property
    def comparisons(self) -> list[tuple[Period, Period]]:
        """The recent period, and its last three months if it is longer, each with the period before it.

        Recent is the shortest stretch of at least four steps that has enough reviews, and at most half of the span.
        """
        if self.span is None:
            return []
        end = int(self._dated[-1 - min(3, len(self._dated) // 100)])  # a few late rows move no period
        months = Period(self.span.first, end).steps("month")
        # Each length is the first days of the last period and of the one before it.
        lengths = {days: (end - days + 1, end - 2 * days + 1) for days in (1, 3, 7, 14, 28)}
        lengths = {days: firsts for days, firsts in lengths.items() if firsts[1] >= self.span.first - days // 7}
        for count in (3, 6, 12):
            if len(months) >= 2 * count:
                lengths[31 * count] = months[-count].first, months[-2 * count].first
        if not lengths:
            return []
        shortest = max(4 * _STEP_DAYS[self.step], 7)
        fitting = (
            days
            for days, (first, _) in lengths.items()
            if days >= shortest and self._count(Period(first, self.span.last)) >= _ENOUGH_TO_JUDGE
        )
        length = next(fitting, max(lengths))
        first, earlier = lengths[length]
        pairs = [(first, earlier)]
        if length > 31 * 3:
            pairs.append((months[-3].first, months[-3 - length // 31].first))
        return [(Period(first, self.span.last), Period(earlier, first - 1)) for first, earlier in pairs]

    @property
    def recent(self) -> Period | None:
        return self.comparisons[0][0] if self.comparisons else None

    def is_recent(self, period: Period) -> bool:
        return self.recent is None or period.last >= self.recent.first

    @cached_property
    def bursts(self) -> list[Burst]:
        """Only days with reviews say what is usual, since some files give every review of a month one date."""
        days, counts = np.unique(self._dated, return_counts=True)
        usual = pd.Series(counts).rolling(29, center=True, min_periods=5).median().to_numpy()
        places = np.flatnonzero((counts >= _BURST_RATIO * usual) & (counts >= usual + _BURST_EXCESS))
        runs = np.split(places, np.flatnonzero(np.diff(days[places]) > 1) + 1) if len(places) else []
        return [Burst(Period(int(days[run[0]]), int(days[run[-1]])), float(usual[run].sum())) for run in runs]

    def strata(self, period: Period | None) -> list[np.ndarray]:
        """The ordinary reviews of a period, step by step. Thin steps join their neighbours."""
        reviews = np.flatnonzero(self.ordinary & (period.holds(self.days) if period else True))
        starts = step_starts(self.days[reviews], self.step)
        cuts = [0]
        for end in np.unique(starts, return_counts=True)[1].cumsum().tolist():
            if min(end - cuts[-1], len(reviews) - end) >= _FEWEST_IN_A_STRATUM:
                cuts.append(end)
        return np.split(reviews[starts.argsort(kind="stable")], cuts[1:])

    @cached_property
    def ordinary(self) -> np.ndarray:
        """Which reviews are in no burst. Rates are compared among these, since a burst would dilute them."""
        days = [day for burst in self.bursts for day in range(burst.period.first, burst.period.last + 1)]
        return ~np.isin(self.days, days)
