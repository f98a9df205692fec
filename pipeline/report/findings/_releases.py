"""The versions of an export, in the order of their release."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.stats import kendalltau

from aspectkit.pipeline.report.findings._periods import UNDATED, day_name

_NUMBERS = re.compile(r"\d{1,18}")
_DECIMAL = re.compile(r"\d+\.\d\d?")
_WELL_DATED = 10  # reviews


@dataclass(frozen=True)
class Releases:
    """`codes` gives each review's place in `names`, or -1. `days` has the day on which each release first shows."""

    names: list[str]
    codes: np.ndarray
    days: list[int]

    def date(self, code: int) -> str:
        return "" if self.days[code] == UNDATED else day_name(self.days[code])


def _by_number(names: set[str]) -> list[str]:
    """A spreadsheet turns 12.10 into 12.1, which still follows 12.09."""
    if all(map(_DECIMAL.fullmatch, names)) and any(re.search(r"\.0\d", name) for name in names):
        return sorted(sorted(names), key=float)
    return sorted(names, key=lambda name: (list(map(int, _NUMBERS.findall(name))), name))


def read_releases(versions: list[str], days: np.ndarray) -> Releases:
    """A cell without a digit, such as "Unknown", names no release. Numbers give the order, unless dates belie it."""
    cells = {cell: cell.strip().lstrip("'vV") for cell in set(versions) if _NUMBERS.search(cell)}
    names = _by_number(set(cells.values()))
    places = {name: place for place, name in enumerate(names)}
    codes = np.array([places.get(cells.get(cell, ""), -1) for cell in versions])
    dated = [np.sort(days[(codes == code) & (days != UNDATED)]) for code in range(len(names))]
    firsts = np.array([own[len(own) // 50] if len(own) else UNDATED for own in dated], int)  # past any stray
    middles = [np.median(own) for own in dated if len(own) >= _WELL_DATED]
    if len(middles) > 2 and kendalltau(range(len(middles)), middles).statistic < 0.5:
        order = firsts.argsort(kind="stable")
        return Releases([names[code] for code in order], np.append(order.argsort(), -1)[codes], firsts[order].tolist())
    return Releases(names, codes, firsts.tolist())
