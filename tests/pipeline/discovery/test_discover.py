import random
import tomllib

import pandas as pd
import pytest
from support import SAMPLE, cli, read_records, refusal, write_csv

import aspectkit
from aspectkit.features.labels._description import read_description
from aspectkit.pipeline.discovery import _discovery

ENGLISH = {
    "frames": ["the {} was very {}", "the {} is really {}", "their {} was {}", "we thought the {} was too {}"],
    "aspects": {
        "staff": ["rude", "friendly", "helpful"],
        "price": ["steep", "reasonable", "high"],
        "prices": ["steep", "reasonable", "high"],
        "parking": ["tight", "easy", "scarce"],
    },
    "dish": "we ordered the {} and the {} was very tasty",
    "dishes": ["tuna", "lasagna"],
}
SPANISH = {
    "frames": ["la {} es muy {}", "la {} fue bastante {}", "su {} era {}", "creo que la {} es demasiado {}"],
    "aspects": {"atención": ["lenta", "amable", "rápida"], "decoración": ["bonita", "antigua", "oscura"]},
    "dish": "pedimos la {} y la {} estaba muy rica",
    "dishes": ["paella", "merluza"],
}


def planted_reviews(language, count=120):
    rng = random.Random(0)
    reviews = []
    for _ in range(count):
        nouns = rng.sample(list(language["aspects"]), 2)
        parts = [rng.choice(language["frames"]).format(noun, rng.choice(language["aspects"][noun])) for noun in nouns]
        dish = rng.choice(language["dishes"])
        opening = rng.choice(["", "oh ", "ah ", "ok "])
        reviews.append(". ".join([*parts, opening + language["dish"].format(dish, dish)]))
    return reviews


def test_the_sample_gives_a_description_with_true_shares_and_real_examples(tmp_path):
    out = tmp_path / "aspects.toml"
    result = cli("discover", SAMPLE / "reviews.csv", "--out", out)
    aspects = {aspect.name: aspect for aspect in read_description(out).aspects}
    assert {"味道", "装修", "停车", "上菜", "交通", "分量", "性价比", "价格"} <= set(aspects)
    assert not {"好吃", "一般", "方便", "烤鸭", "虾仁"} & set(aspects)
    assert f"{len(aspects)} aspects" in result.out

    texts = {row["review"] for row in read_records(SAMPLE / "reviews.csv")}
    share = sum(any(word in text for word in aspects["停车"].words) for text in texts) / len(texts)
    comments = out.read_text(encoding="utf-8").split('"停车"]\n')[1].splitlines()
    assert comments[0] == f"# In {share:.1%} of {len(texts)} reviews"
    assert "停车" in comments[1]
    assert any(comments[1].strip("# “”") in text for text in texts)


@pytest.mark.parametrize(
    ("language", "expected"),
    [(ENGLISH, [{"parking"}, {"price", "prices"}, {"staff"}]), (SPANISH, [{"atención"}, {"decoración"}])],
)
def test_aspects_are_things_and_neither_opinions_nor_dishes(language, expected):
    found = aspectkit.discover(planted_reviews(language))
    assert set(found.index) <= set(language["aspects"])
    assert sorted((set(words) & set(language["aspects"]) for words in found["words"]), key=min) == expected


def test_the_order_of_the_rows_and_their_copies_change_nothing():
    reviews = planted_reviews(ENGLISH)
    frame = pd.DataFrame({"review": [*reversed(reviews), *reviews, None, ""]})
    pd.testing.assert_frame_equal(aspectkit.discover(frame), aspectkit.discover(reviews))


def test_a_review_stays_a_comment_and_no_aspect_takes_the_name_of_a_column(tmp_path):
    tricks = ['"]\x0b[aspects', "\u2028[x]\x7f\x1b", "'''\\"]
    reviews = [text.replace(" was ", f" was {trick} ") for text in planted_reviews(ENGLISH) for trick in tricks]
    source = write_csv(tmp_path / "r.csv", [["Parking", "review"], *(["yes", text] for text in reviews)])
    cli("discover", source, "--out", tmp_path / "a.toml")
    aspects = tomllib.loads((tmp_path / "a.toml").read_text(encoding="utf-8"))["aspects"]
    assert len(aspects) == 3
    assert aspects["parking_aspect"]["title"] == "parking"


def test_no_file_is_overwritten(tmp_path):
    edited = tmp_path / "aspects.toml"
    edited.write_text("mine")
    assert "left alone" in refusal("discover", SAMPLE / "reviews.csv", "--out", edited)
    assert "also an input" in refusal("discover", edited, "--out", edited)
    with pytest.raises(aspectkit.InputError, match="left alone"):
        aspectkit.discover(SAMPLE / "reviews.csv", out=edited)
    assert edited.read_text() == "mine"


@pytest.mark.parametrize(
    ("reviews", "cause"),
    [
        (["味道很好"] * 100, "30 different reviews, and there are 1"),
        ([f"料理がとても美味しかったです{n}" for n in range(40)], "a language that"),
        ([f"😀{n}" for n in range(40)], "a language that"),
        ([f"it is very good {n}" for n in range(40)], "nothing is judged"),
    ],
)
def test_text_that_shows_no_aspects_is_refused(reviews, cause, tmp_path):
    source = write_csv(tmp_path / "r.csv", [["review"], *([text] for text in reviews)])
    error = refusal("discover", source, "--out", tmp_path / "a.toml")
    assert cause in error
    assert "r.csv" in error
    assert not (tmp_path / "a.toml").exists()


def test_a_large_file_is_sampled(monkeypatch):
    monkeypatch.setattr(_discovery, "MAX_REVIEWS", 50)
    assert _discovery.discover_aspects(iter(planted_reviews(ENGLISH))).reviews == 50
