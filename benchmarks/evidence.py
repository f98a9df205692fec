"""Whether evidence is faithful: python benchmarks/evidence.py [MODEL]

For each aspect that the model finds in 300 test reviews, the fall in its label's probability when the evidence clause
is cut out, beside the fall when a random clause of the review is.
"""

import sys
from pathlib import Path

import numpy as np
from common import TEST, WORK, read_corpus, with_interval

from aspectkit.features.text._text import clauses
from aspectkit.pipeline.system._saved_model import read_system


def main() -> None:
    system, texts = read_system(Path(sys.argv[1]) if sys.argv[1:] else WORK / "fast"), read_corpus(TEST).texts[:300]
    rng, before = np.random.default_rng(0), system.probabilities(texts)
    labels = system.decision.labels(before)
    evidence = system.predict(texts, evidence=True).evidence.tolist()
    cases = [(row, aspect, (start, end)) for row, aspect, start, end in evidence]
    rows, aspects = np.array([case[:2] for case in cases]).T
    given = labels[rows, aspects]
    print(f"{len(cases):,} labels\n\n| Clause cut out | Fall in probability | Labels that change |\n|---|---|---|")
    random_spans = [rng.choice(clauses(texts[row])) for row in rows]
    for name, spans in (("The evidence", [case[2] for case in cases]), ("A random one", random_spans)):
        after = system.probabilities(
            [texts[r][:start] + texts[r][end:] for r, (start, end) in zip(rows, spans, strict=True)]
        )
        each = np.arange(len(cases))
        falls = before[rows, aspects, given] - after[each, aspects, given]
        sums, counts = np.bincount(rows, falls), np.bincount(rows)
        draws = rng.integers(len(sums), size=(1000, len(sums)))
        interval = np.percentile(sums[draws].sum(1) / counts[draws].sum(1), [2.5, 97.5])
        changed = (system.decision.labels(after)[each, aspects] != given).mean()
        print(f"| {name} | {with_interval(falls.mean(), interval)} | {changed:.0%} |")


if __name__ == "__main__":
    main()
