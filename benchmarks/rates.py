"""The report's rates beside the test file's true ones: python benchmarks/rates.py [MODEL]"""

import sys

import numpy as np
from common import TEST, WORK, aspectkit

from aspectkit.pipeline.report._prediction_report import summarise
from aspectkit.pipeline.report._rates import Breakdown, tally
from aspectkit.pipeline.settings._config import Data


def main() -> None:
    model = sys.argv[1] if sys.argv[1:] else WORK / "fast"
    calibrated, counted = WORK / "rates" / "probabilities.csv", WORK / "rates" / "labels.csv"
    aspectkit("predict", model, TEST, "--out", calibrated, "--probabilities")
    aspectkit("predict", model, TEST, "--out", counted)
    truth, *estimates = (summarise(tally(path, Data(), Breakdown()))["overall"] for path in (TEST, calibrated, counted))
    print("| Rate | From | Mean error, points | Largest | Intervals that hold the true rate |\n|---|---|---|---|---|")
    for kind, name in enumerate(("Mention", "Complaint")):
        for source, estimate in zip(("probabilities", "counted labels"), estimates, strict=True):
            pairs = list(zip(truth[kind], estimate[kind], strict=True))
            errors = [100 * abs(true.value - rate.value) for true, rate in pairs]
            held = sum(rate.interval[0] <= true.value <= rate.interval[1] for true, rate in pairs)
            print(f"| {name} | {source} | {np.mean(errors):.2f} | {max(errors):.1f} | {held} of {len(pairs)} |")


if __name__ == "__main__":
    main()
