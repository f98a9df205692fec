import random

import numpy as np
import pytest
from support import SAMPLE, read_records

from aspectkit.features.labels._folds import content_key, copy_groups, stratified_folds

REVIEWS = [row["content"] for row in read_records(SAMPLE / "train.csv")]
EDITS = {
    "a trailing space": lambda text, at: f"{text} ",
    "one character less": lambda text, at: text[:at] + text[at + 1 :],
    "another character": lambda text, at: f"{text[:at]}嗯{text[at + 1 :]}",
    "other punctuation": lambda text, at: text.replace("，", " ").replace("。", "!"),
}


def random_texts(letters, length, count=300):
    rng = random.Random(0)
    return ["".join(rng.choices(letters, k=length)) for _ in range(count)]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize(
    "texts",
    [
        random_texts([chr(0x4E00 + n) for n in range(500)] + ["，"], 9),
        random_texts("abcdefghilmnoprstu  ", 60),
        [text for text in REVIEWS if len(text) > 12],
    ],
    ids=["short", "latin", "reviews"],
)
def test_a_near_copy_joins_its_original_and_no_other_review(texts, edit):
    rng = random.Random(1)
    groups = copy_groups([*texts, *(EDITS[edit](text, rng.randrange(len(text))) for text in texts)])
    assert groups[: len(texts)].tolist() == groups[len(texts) :].tolist()
    assert len(set(groups)) == len(texts)


def test_a_long_review_is_known_with_both_of_its_ends_changed():
    texts = [text for text in REVIEWS if len(text) > 60]
    groups = copy_groups([*texts, *(f"转发：{text[2:-2]}（来自手机）" for text in texts)])
    assert (groups[: len(texts)] == groups[len(texts) :]).mean() > 0.95


@pytest.mark.parametrize(
    "edit", [lambda t: f"{t[:26]}…全文", lambda t: f"{t}（{'来自某某点评客户端' * 2}）", lambda t: t * 2]
)
def test_a_review_is_known_when_cut_short_signed_or_pasted_twice(edit):
    texts = random_texts([chr(0x4E00 + n) for n in range(500)], 40)
    groups = copy_groups([*texts, *map(edit, texts)])
    assert groups[: len(texts)].tolist() == groups[len(texts) :].tolist()
    assert len(set(groups)) == len(texts)


def test_reviews_without_near_copies_are_numbered_by_their_content_alone():
    numbers = np.unique([content_key(text) for text in REVIEWS], return_inverse=True)[1]
    assert copy_groups(REVIEWS).tolist() == numbers.tolist()


def test_reviews_from_one_template_still_fill_the_folds():
    texts = [f"the food was {word} at table {number}" for number in range(20) for word in ("good", "poor")]
    folds = stratified_folds(texts, np.tile(np.eye(2), (20, 1)), 5, 0)
    assert np.bincount(folds).tolist() == [8] * 5
