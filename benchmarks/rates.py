"""The report's rates beside the test file's true ones: python benchmarks/rates.py [MODEL]

For the corrected rates, 5,000 reviews are drawn from the test file with replacement, and 200 of those are checked.
"""

import sys
from pathlib import Path

import numpy as np
from common import TEST, WORK, read_corpus

from aspectkit.pipeline.report.findings._statistics import Rate, prediction_powered
from aspectkit.pipeline.report.findings._verdicts import measures_of
from aspectkit.pipeline.system._saved_model import read_system

REVIEWS = 5000
CHECKED = 200
DRAWS = 500


def plain(estimates: np.ndarray) -> list[list[Rate]]:
    return [[Rate(column.sum(), len(column)) for column in estimates.T]]


def corrected(estimates: np.ndarray, truths: np.ndarray) -> list[list[Rate]]:
    draws = np.random.default_rng(0).integers(len(estimates), size=(DRAWS, REVIEWS))
    columns = list(zip(estimates.T, truths.T, strict=True))
    return [
        [
            prediction_powered(estimate[rows], estimate[rows[:CHECKED]], truth[rows[:CHECKED]])
            for estimate, truth in columns
        ]
        for rows in draws
    ]


def cells(rates: list[list[Rate]], true_rates: np.ndarray) -> str:
    """`rates` has a row for each draw, and a column for each aspect."""
    errors = 100 * np.abs(np.array([[rate.value for rate in row] for row in rates]) - true_rates)
    low, high = np.array([[rate.interval for rate in row] for row in rates]).transpose(2, 0, 1)
    holds = (low <= true_rates) & (true_rates <= high)
    worst = f" (the worst aspect's: {holds.mean(0).min():.1%})" if len(rates) > 1 else ""
    return f"{errors.mean():.2f} | {holds.mean():.1%}{worst}"


def main() -> None:
    system = read_system(Path(sys.argv[1]) if sys.argv[1:] else WORK / "fast", "cpu")
    test = read_corpus(TEST)
    assert (test.schema.aspects, test.schema.classes) == (system.schema.aspects, system.schema.classes)
    predictions = system.predict(test.texts)
    one_hot = np.eye(len(test.schema.classes))
    truths, counted, estimates = (
        measures_of(array, test.schema.meanings)
        for array in (one_hot[test.labels], one_hot[predictions.labels], predictions.probabilities.astype(float))
    )
    print("| Rate | From | Mean error, points | Intervals that hold the true rate |\n|---|---|---|---|")
    for measure in ("mention", "praise", "complaint"):
        sources = {
            "Counted labels": plain(counted[measure]),
            "Probabilities": plain(estimates[measure]),
            "Probabilities, corrected": corrected(estimates[measure], truths[measure]),
        }
        for source, rates in sources.items():
            print(f"| {measure.title()} | {source} | {cells(rates, truths[measure].mean(0))} |")


if __name__ == "__main__":
    main()
