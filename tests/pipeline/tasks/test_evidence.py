"""The evidence for the whole visit is a clause that sums it up, or none."""

import numpy as np
import pytest

from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks.aspects._decision import AspectDecision

OVERALL = OFFICIAL.aspects.index("others_overall_experience")
DECISION = AspectDecision(np.ones((1, 20)), np.zeros((20, 4)), np.zeros((20, 4)), np.ones((20, 4), bool))
ALONE = {"咔咔": [0.3, 0, 0, 0.7], "非常满意": [0.1, 0, 0, 0.9], "总之很失望": [0.5, 0.49, 0, 0.01]}


def quoted(text, decision=DECISION):
    def read(clauses):
        return np.array([[ALONE.get(clause, [0.8, 0, 0.05, 0.15])] * 20 for clause in clauses])

    labels = np.zeros((1, 20), int)
    labels[0, OVERALL] = 3
    return [text[start:end] for *_, start, end in task_of(OFFICIAL).evidence([text], labels, read, decision)]


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("咔咔，在人民路上，整体感觉还是不错的", ["整体感觉还是不错的"]),
        ("咔咔，不过总体来说，值得一去，在人民路上", ["值得一去"]),
        ("咔咔. We came at six. All in all, a fine evening.", ["a fine evening"]),
        ("咔咔，在人民路上，非常满意", ["非常满意"]),
        ("咔咔，在人民路上，整体环境干净", []),
        ("咔咔，在人民路上，总之很失望", []),
        ("好店", ["好店"]),
    ],
)
def test_the_whole_visit_is_quoted_from_its_summary_or_not_at_all(text, clauses):
    assert quoted(text) == clauses


def test_a_decision_that_an_earlier_release_stored_quotes_what_it_did():
    stored = {key: value for key, value in DECISION.to_json().items() if key != "quotes_summary"}
    assert quoted("咔咔，在人民路上，整体感觉还是不错的", AspectDecision.from_json(stored)) == ["咔咔"]
