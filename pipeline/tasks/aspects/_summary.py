"""The evidence for a verdict on the whole visit.

Nearly every long review has that verdict, so a model never learns which clause gives it. The clause that it finds most
probable is as often a laugh or an address.
"""

import re

import numpy as np

from aspectkit.features.labels._schema import ABSENT

# 整体 before a noun, as in 整体环境, sums up only that.
_CUES = (
    r"(整体|总体|综合)上?(来说|来讲|来看|而言|感觉|感受|评价|体验|印象|(?=[还很挺蛮都是不]|非常|比较|一般))"
    r"|总的来[说讲看]|总而言之|总之|\b(overall|all in all|on the whole|in general)\b"
)
_CUE = re.compile(_CUES, re.IGNORECASE)
_OPENING = re.compile(rf"\W*(不过|但是?|but |and )?({_CUES})\W*", re.IGNORECASE)
_TERSE = 2  # clauses; a review of no more is its own summary
# Chosen by reading the clauses that `fast` quotes from 500 unlabelled restaurant reviews.
_AGREES = 0.1  # the label's share of the probability of any verdict
_SURE = 0.8


def _sums_up(words: list[str]) -> np.ndarray:
    """The clauses with a cue. One that only opens the summary, as "all in all" does, passes it on to the next."""
    cued = np.array([bool(_CUE.search(clause)) for clause in words])
    bare = np.array([bool(_OPENING.fullmatch(clause)) for clause in words])
    return (cued | np.r_[False, bare[:-1]]) & ~bare


def summary_clause(words: list[str], alone: np.ndarray, label: int) -> int:
    """The clause's number, or -1. `alone` is [clauses, C]."""
    probabilities = alone[:, label]
    agrees = probabilities > _AGREES * np.delete(alone, ABSENT, 1).sum(1)
    for eligible in (_sums_up(words) & agrees, (probabilities >= _SURE) | (len(words) <= _TERSE)):
        if eligible.any():
            return int(np.where(eligible, probabilities, -1).argmax())
    return -1
