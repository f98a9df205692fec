"""The uncertainty of a score, from resampling the rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_RESAMPLES = 1000


def bootstrap_weights(rows: int) -> Iterator[np.ndarray]:
    """How often each row is in each sample. The samples depend on `rows` alone."""
    rng = np.random.default_rng(0)
    return (np.bincount(rng.integers(rows, size=rows), minlength=rows) for _ in range(_RESAMPLES))


def interval(samples: np.ndarray, estimate: float) -> list[float]:
    """Stretched to hold the estimate: on few rows most samples lack some rare class, and so score higher."""
    low, high = np.nanpercentile(samples, [2.5, 97.5]).tolist()
    return [min(low, estimate), max(high, estimate)]


def gain(first: float, second: float, gains: np.ndarray) -> dict[str, Any]:
    """How much the `second` score is above the `first`, with a 95% interval and a two-sided p-value."""
    tail = min((gains <= 0).sum(), (gains >= 0).sum())
    return {
        "first": first,
        "second": second,
        "difference": second - first,
        "interval": interval(gains, second - first),
        "p_value": min(1.0, 2 * (int(tail) + 1) / (_RESAMPLES + 1)),
    }


def gain_in_words(result: dict[str, Any]) -> str:
    """Of what `gain` returns."""
    low, high = result["interval"]
    verdict = "more than luck" if low > 0 else "a clear loss" if high < 0 else "may be luck"
    return f"{result['difference']:+.4f} (95% interval {low:+.4f} to {high:+.4f}): {verdict}"
