"""Written statements, and their splicing into reviews."""

import numpy as np
import pytest

from aspectkit.features.labels._schema import ABSENT, OFFICIAL, AspectSchema
from aspectkit.features.labels._statements import Splicer, Statements, written_lines
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.features.text._text import normalise

JIEBA = Segmenter("jieba")
REVIEWS = ["今天和朋友来吃饭。菜很好吃。下次还来。"] * 400
NOISE = OFFICIAL.aspects.index("environment_noise")


@pytest.fixture(scope="module")
def statements():
    return Statements.of(OFFICIAL, REVIEWS, JIEBA)


def test_each_run_is_a_written_line_with_its_own_label(statements):
    def letters(text):
        return "".join(filter(str.isalnum, normalise(text).lower()))

    written = {(letters(text), aspect, label) for text, aspect, label in written_lines(OFFICIAL, "statements")}
    assert len(statements.runs) == 5 * len(REVIEWS)
    for (row, start, end), aspect, label in zip(statements.runs, statements.aspects, statements.labels, strict=True):
        words = statements.documents[row - len(REVIEWS)].words[start:end]
        assert (letters("".join(words)), aspect, label) in written


def test_they_are_only_for_chinese_reviews_with_official_aspects():
    assert Statements.of(OFFICIAL, ["The soup was cold, and the waiter was rude."] * 5, JIEBA) is None
    assert Statements.of(AspectSchema(("engine",), ("", "bad"), ("not mentioned", "negative")), REVIEWS, JIEBA) is None


def test_they_follow_the_schema_s_own_order_and_classes():
    schema = AspectSchema(
        ("engine", "environment_noise"), ("", "good", "bad"), ("not mentioned", "positive", "negative")
    )
    complaints = {
        text for text, aspect, label in written_lines(OFFICIAL, "statements") if (aspect, label) == (NOISE, 1)
    }
    assert {
        text for text, aspect, label in written_lines(schema, "statements") if (aspect, label) == (1, 2)
    } == complaints


def test_a_review_stays_whole_and_keeps_the_labels_that_it_has(statements):
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 4, (200, 20))
    splicer = Splicer(statements, OFFICIAL, labels)
    for row, own in enumerate(labels):
        runs, given = splicer.spliced(row, np.array([0, 6, 10, 14]), own, rng)
        assert [word for review, start, end in runs if review == row for word in range(start, end)] == list(range(14))
        assert (own[list(given)] == ABSENT).all()
        numbers = [statements.runs.index(run) for run in runs[1::2]]
        assert dict(zip(statements.aspects[numbers], statements.labels[numbers], strict=True)) == given


def test_a_statement_suits_the_mood_of_its_review(statements):
    rng = np.random.default_rng(0)
    splicer = Splicer(statements, OFFICIAL, np.repeat([[1] * 20, [2] * 20, [3] * 20], 100, 0))
    for mood in (1, 3):
        own = np.where(np.arange(20) == NOISE, ABSENT, mood)
        given = [splicer.spliced(0, np.array([0, 5]), own, rng)[1][NOISE] for _ in range(100)]
        assert given.count(mood) > 70
