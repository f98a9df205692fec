"""Whether the report finds what is there, and nothing else: python benchmarks/findings.py [MODEL]

The Meituan export's shops and dates are shuffled, which leaves nothing to find. Then a model-written complaint is added
to some of the reviews of one shop in one of the last four quarters, and the model reads those again.
"""

import sys
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from common import DATA, WORK, aspectkit

from aspectkit.pipeline.report.findings._analysis import Analysis
from aspectkit.pipeline.report.findings._comparisons import Scope
from aspectkit.pipeline.report.findings._periods import Calendar
from aspectkit.pipeline.report.findings._report import Options, read_analysis
from aspectkit.pipeline.report.findings._verdicts import measures_of
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.system._system import System

REPORTS = 100
FEWEST_REVIEWS = 50  # of the shop in that quarter
PLANTED_SHARE = 0.3
COMPLAINTS = {
    "service_waiters_attitude": ["服务员爱理不理的", "店员态度很差", "叫了半天服务员都不理人"],
    "environment_cleaness": ["桌子很脏", "卫生太差了", "餐具不干净"],
    "service_serving_speed": ["上菜太慢了", "菜半天都上不来", "上菜速度特别慢"],
    "price_level": ["价格太贵了", "价格偏高", "东西很贵"],
}


def changed(analysis: Analysis, **attributes: Any) -> Analysis:
    """With the same problems, whose search would take most of the time."""
    other = copy(analysis)
    vars(other).pop("findings", None)
    vars(other).update(attributes)
    return other


def shuffled(analysis: Analysis, rng: np.random.Generator) -> Analysis:
    export = analysis.export
    groupings = [replace(grouping, codes=rng.permutation(grouping.codes)) for grouping in export.groupings]
    calendar = Calendar(rng.permutation(export.days).tolist())
    return changed(analysis, export=replace(export, groupings=groupings), calendar=calendar)


def planted(analysis: Analysis, system: System, scope: Scope, aspect: str, rng: np.random.Generator) -> Analysis:
    rows = analysis.rows(scope)
    rows = rng.permutation(rows)[: round(PLANTED_SHARE * len(rows))]
    texts = [f"{analysis.export.texts[row]}，{rng.choice(COMPLAINTS[aspect])}" for row in rows]
    values = analysis.values.copy()
    values[rows, : len(analysis.aspects)] = measures_of(system.probabilities(texts), system.schema.meanings)[
        "complaint"
    ]
    return changed(analysis, values=values)


def leads_with_planted(analysis: Analysis, system: System, rng: np.random.Generator) -> bool:
    """Whether the first finding on an aspect has the shop and the aspect, and a period that holds the quarter's end."""
    shops = range(len(analysis.export.groupings[0].names))
    scopes = [Scope(0, shop, quarter) for shop in shops for quarter in analysis.calendar.span.steps("quarter")[-4:]]
    scopes = [scope for scope in scopes if len(analysis.rows(scope)) >= FEWEST_REVIEWS]
    scope = scopes[rng.integers(len(scopes))]
    aspect = str(rng.choice(list(COMPLAINTS)))
    findings = planted(analysis, system, scope, aspect, rng).findings
    leading = [finding for finding in findings if finding.clear and finding.topic in analysis.aspects]
    if not leading:
        return False
    first = leading[0]
    is_when = first.scope.period is not None and first.scope.period.holds(scope.period.last)
    is_where = replace(first.scope, period=scope.period) == scope
    return is_when and is_where and system.schema.aspects[first.topic] == aspect


def main() -> None:
    model = Path(sys.argv[1]) if sys.argv[1:] else WORK / "fast"
    out = WORK / "findings"
    aspectkit("analyse", DATA / "meituan" / "reviews.csv.gz", "--model", model, "--out", out)
    real = read_analysis(out / "predictions.csv", Options(), None)
    system = read_system(model, "cpu")
    rng = np.random.default_rng(0)
    false_alarms = leads = real_leads = 0
    for _ in range(REPORTS):
        empty = shuffled(real, rng)
        false_alarms += any(finding.clear for finding in empty.findings)
        leads += leads_with_planted(empty, system, rng)
        real_leads += leads_with_planted(real, system, rng)
    print(f"| Of {REPORTS} reports | |\n|---|---|")
    print(f"| Shuffled: call anything clear | {false_alarms} |")
    print(f"| Shuffled, with a planted problem: lead with it | {leads} |")
    print(f"| Not shuffled, so that the real problems compete: lead with it | {real_leads} |")


if __name__ == "__main__":
    main()
