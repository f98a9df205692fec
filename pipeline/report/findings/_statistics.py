"""Rates, intervals and tests. A count is a sum of probabilities, so it need not be whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

_PRIOR_REVIEWS = (5, 100)  # the least and the most that the other groups weigh in a shrunk rate
_REVIEWS_A_COST = 10


@dataclass(frozen=True)
class Rate:
    """`effective` is the size of a plain sample that would be as precise, if that is not `reviews`."""

    count: float
    reviews: int
    effective: float | None = None

    @property
    def value(self) -> float:
        return self.count / self.reviews if self.reviews else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%. With no reviews, it runs from 0 to 1."""
        size = max(self.effective or self.reviews, 1e-9)
        low, high = proportion_confint(min(self.value, 1) * size, size, method="wilson")
        return max(float(low), 0), min(float(high), 1)


def sums_by(codes: np.ndarray, size: int, values: Any) -> tuple[np.ndarray, Any]:
    """For each code below `size`, its rows [size, 1] and the sums of their values [size, columns]."""
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), (size, len(codes)))
    return np.bincount(codes, minlength=size)[:, None], members @ values


def unit_sizes(values: np.ndarray) -> np.ndarray:
    """For each column of probabilities, the size of the events that make up its sums: 1 for 0s and 1s, and else less.

    Sums that are counted in these units have no longer a tail than a count has, which makes Fisher's test fit them.
    """
    squares = np.einsum("ij,ij->j", values, values, dtype=float)
    cubes = np.einsum("ij,ij,ij->j", values, values, values, dtype=float)
    return np.clip(cubes / np.maximum(squares, 1e-9), 0.25, 1)


def fisher_p(table: np.ndarray) -> np.ndarray:
    """The one-sided p of Fisher's exact test, from the rows: counts, reviews, the others' counts, their reviews."""
    counts, reviews, other_counts, other_reviews = np.rint(table)
    return hypergeom.sf(counts - 1, reviews + other_reviews, counts + other_counts, reviews)


def discoveries(p_values: list[float], tests: int, false_discovery_rate: float) -> list[bool]:
    """Benjamini and Hochberg's choice among `tests` tests. Those whose p is not given count as 1."""
    if not p_values:
        return []
    return multipletests(p_values, false_discovery_rate * len(p_values) / tests, "fdr_bh")[0].tolist()


def shrunk(counts: np.ndarray, reviews: np.ndarray, baselines: np.ndarray) -> np.ndarray:
    """Rates [groups, topics] drawn towards their baselines, the more so for small groups and where all are alike.

    This is the mean under a beta prior, whose variance is that between the groups less what chance would bring.
    """
    total = max(reviews.sum(), 1)
    pooled = counts.sum(0) / total
    noise = pooled * (1 - pooled)
    spread = ((counts - reviews * baselines) ** 2 / np.maximum(reviews, 1)).sum(0)
    between = (spread - np.count_nonzero(reviews) * noise) / total
    prior = np.clip(noise / np.maximum(between, 1e-9), *_PRIOR_REVIEWS)
    return (counts + prior * baselines) / (reviews + prior)


def star_costs(complaints: np.ndarray, stars: np.ndarray) -> np.ndarray:
    """How many stars fewer go with each complaint, the others being equal: [aspects, (cost, low, high)], or NaN."""
    costs = np.full((complaints.shape[1], 3), np.nan)
    rated = ~np.isnan(stars)
    complaints = complaints[rated]
    common = complaints.sum(0) >= _REVIEWS_A_COST
    if common.any() and rated.sum() >= _REVIEWS_A_COST * (common.sum() + 1) and stars[rated].std() > 0:
        design = np.column_stack([np.ones(len(complaints)), complaints[:, common]])
        fit = OLS(-stars[rated], design).fit(cov_type="HC1")
        costs[common] = np.column_stack([fit.params, fit.conf_int()])[1:]
    return costs


def prediction_powered(estimates: np.ndarray, checked_estimates: np.ndarray, truths: np.ndarray) -> Rate:
    """The rate among all reviews, from the model's `estimates` for them and its errors on a random few.

    This is PPI++ (Angelopoulos, Duchi and Zrnic, 2023): the model counts for as much as it agrees with the truth. Its
    normal interval fails for rare events, so the variance becomes the effective size of Wilson's.
    """
    checked = len(truths)
    covariance = np.mean((truths - truths.mean()) * (checked_estimates - checked_estimates.mean()))
    trust = np.clip(covariance / max(checked_estimates.var(), 1e-9), 0, 1)
    errors = truths - trust * checked_estimates
    rate = float(np.clip(trust * estimates.mean() + errors.mean(), 0, 1))
    # Two errors that the sample may have missed keep a lucky one from claiming a perfect model.
    unseen = 2 / checked
    unexplained = min((errors.var() + unseen) / (truths.var() + unseen), 1)
    effective = 1 / (unexplained / checked + (1 - unexplained) / len(estimates))
    return Rate(rate * len(estimates), len(estimates), float(effective))
