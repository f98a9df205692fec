"""`discover`, with the real encoder."""

import random
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import ROOT, SAMPLE, cli, read_records, refusal, write_csv

import aspectkit
from aspectkit.features.labels._description import BUILT_IN, read_description
from aspectkit.pipeline.discovery import _discovery
from aspectkit.pipeline.discovery._terms import key_terms
from aspectkit.pipeline.suggest._words import words_of

# Each topic has synonyms, which must make one aspect. All the text is model-written.
FLIGHTS = {
    "food": ["The food was cold", "The meal was tasty", "Their meals were bland", "The food tasted great"],
    "aircraft": ["The aircraft was old", "The plane was brand new", "The planes are worn", "The aircraft looked tired"],
    "baggage": ["They lost my luggage", "My bags were lost", "The baggage was damaged", "Our suitcase went missing"],
    "delays": ["We were delayed for hours", "A long delay", "It left late", "Delayed again"],
    "check-in": ["Check-in was chaotic", "Check in took ages", "Boarding was smooth", "Check-in was a mess"],
    "price": ["Good value for money", "Far too expensive", "The fare was cheap", "Not worth the price"],
    "seats": ["The seat was hard", "The seats are narrow", "My seat would not recline", "The seats were soft"],
}
FLIGHT_FRAMES = ["My flight to London", "The flight from Paris", "A terrible flight", "My wife liked the flight"]
SPANISH = {
    "comida": ["La comida estaba fría", "Los platos son deliciosos", "La comida es muy rica"],
    "precio": ["El precio es alto", "Los precios son razonables", "El precio es demasiado caro"],
    "terraza": ["La terraza es preciosa", "La terraza estaba llena", "Su terraza tiene sombra"],
}
SPANISH_FRAMES = ["Fuimos ayer con amigos", "Estuvimos en Madrid", "Cenamos el sábado"]


def planted_reviews(topics, frames, count=120):
    rng = random.Random(0)
    return [
        ". ".join([rng.choice(frames), *(rng.choice(topics[name]) for name in rng.sample(list(topics), 2))])
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def known_vectors():
    return {}


@pytest.fixture(autouse=True)
def remembering_encoder(known_vectors, monkeypatch):
    """It reads each text once for all the tests."""
    open_encoder = _discovery.shared_encoder

    def remembering(*arguments):
        encoder = open_encoder(*arguments)

        def encode(texts):
            if new := [text for text in texts if text not in known_vectors]:
                known_vectors.update(zip(new, encoder.encode(new), strict=True))
            return np.array([known_vectors[text] for text in texts])

        return SimpleNamespace(encode=encode)

    monkeypatch.setattr(_discovery, "shared_encoder", remembering)


@pytest.fixture
def flights():
    return planted_reviews(FLIGHTS, FLIGHT_FRAMES)


def owners(found, *words):
    """The aspects that have any of these words."""
    return [name for name, own in found["words"].items() if set(own) & set(words)]


def test_each_topic_is_one_aspect_and_the_subject_is_the_overall_one(flights):
    found = aspectkit.discover(flights)
    assert owners(found, "food", "meal", "meals") == ["food"]
    assert owners(found, "delay", "delayed", "late") == ["delays"]
    assert owners(found, "check in", "boarding") == ["check-in"]
    assert owners(found, "value", "expensive", "cheap", "price") == ["price"]
    assert owners(found, "flight") == ["overall experience"]
    for synonyms in [("aircraft", "plane", "planes"), ("luggage", "bags", "baggage", "suitcase"), ("seat", "seats")]:
        (name,) = owners(found, *synonyms)
        assert name in synonyms
    assert not owners(found, "london", "paris", "wife", "terrible")
    assert len(found) == len(FLIGHTS) + 1


def test_another_language_gets_names_in_its_own_words():
    found = aspectkit.discover(planted_reviews(SPANISH, SPANISH_FRAMES))
    assert set(found.index) == {"overall experience", *SPANISH}


def test_the_sample_gives_a_description_with_true_shares_and_real_examples(tmp_path):
    out = tmp_path / "aspects.toml"
    result = cli("discover", SAMPLE / "reviews.csv", "--out", out)
    description = read_description(out)
    aspects = {aspect.name: aspect for aspect in description.aspects}
    assert {"口味", "环境", "停车", "服务", "位置", "分量", "价格"} <= set(aspects)
    assert not {"好吃", "一般", "方便", "烤鸭", "虾仁", "性价比"} & set(aspects)
    assert description.schema.overall == ("总体感受",)
    assert all("车" in word for word in aspects["停车"].words)
    assert aspects["停车"].description == "停车是否方便"
    assert f"{len(aspects)} aspects" in result.out

    texts = {row["review"] for row in read_records(SAMPLE / "reviews.csv")}
    share = sum(any(word in text for word in aspects["停车"].words) for text in texts) / len(texts)
    comments = out.read_text(encoding="utf-8").split('"停车"]\n')[1].splitlines()
    assert comments[0] == f"# In {share:.1%} of {len(texts)} reviews"
    assert "停车" in comments[1]
    assert any(comments[1].strip("# “”") in text for text in texts)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_description_is_copied_out_without_the_encoder(name, tmp_path, monkeypatch):
    monkeypatch.setattr(_discovery, "shared_encoder", None)
    cli("discover", "--describe", name, "--out", tmp_path / "a.toml")
    assert read_description(tmp_path / "a.toml").aspects == read_description(name).aspects


def test_a_description_gains_only_what_it_lacks(flights, tmp_path):
    given = tmp_path / "given.toml"
    given.write_text(
        '[aspects.catering]\ndescription = "meals and food on board"\n[aspects.overall]\n'
        '[aspects.cost]\n[aspects.luggage]\n[aspects.lounge]\nwords = ["lounge"]\n'
    )
    source = write_csv(tmp_path / "r.csv", [["review"], *([text] for text in flights)])
    result = cli("discover", source, "--describe", given, "--out", tmp_path / "a.toml")
    aspects = read_description(tmp_path / "a.toml").aspects
    assert aspects[:5] == read_description(given).aspects
    assert "9 aspects are in" in result.out
    added = aspectkit.discover(flights, describe=given)
    assert list(added.index) == [aspect.name for aspect in aspects[5:]]
    assert len(owners(added, "delay", "check in", "seat", "plane")) == 4


def test_the_order_of_the_rows_and_their_copies_change_nothing(flights):
    frame = pd.DataFrame({"review": [*reversed(flights), *flights, None, ""]})
    pd.testing.assert_frame_equal(aspectkit.discover(frame), aspectkit.discover(flights))


def test_a_review_stays_a_comment_and_no_aspect_takes_the_name_of_a_column(flights, tmp_path):
    reviews = [text.replace(" was ", ' was "]\x0b[aspects\u2028\x7f\x1b\\ ') for text in flights]
    source = write_csv(tmp_path / "r.csv", [["Price", "review"], *(["yes", text] for text in reviews)])
    cli("discover", source, "--out", tmp_path / "a.toml")
    written = (tmp_path / "a.toml").read_text(encoding="utf-8")
    assert "[aspects " in written
    aspects = tomllib.loads(written)["aspects"]
    assert "price" not in aspects
    assert aspects["price_aspect"]["title"]["en"] == "Price"


def test_only_an_untouched_result_is_replaced(tmp_path):
    out = tmp_path / "aspects.toml"
    for name in ("apps", "hotels"):
        cli("discover", "--describe", name, "--out", out)
    assert read_description(out).aspects == read_description("hotels").aspects
    assert "also an input" in refusal("discover", "--describe", out, "--out", out)
    out.write_text("mine")
    assert "left alone" in refusal("discover", SAMPLE / "reviews.csv", "--out", out)
    assert "also an input" in refusal("discover", out, "--out", out)
    with pytest.raises(aspectkit.InputError, match="left alone"):
        aspectkit.discover(SAMPLE / "reviews.csv", out=out)
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("reviews", "cause"),
    [
        (["味道很好"] * 100, "30 different reviews, and there are 1"),
        ([f"料理がとても美味しかったです{n}" for n in range(40)], "in Japanese"),
        ([f"😀{n}" for n in range(40)], "nothing is judged"),
        ([f"it is very good {n}" for n in range(40)], "nothing is judged"),
        ([f"great awful lovely terrible amazing nice poor perfect superb horrible {n}" for n in range(40)], "nothing"),
    ],
)
def test_text_that_shows_no_aspects_is_refused(reviews, cause, tmp_path):
    source = write_csv(tmp_path / "r.csv", [["review"], *([text] for text in reviews)])
    error = refusal("discover", source, "--out", tmp_path / "a.toml")
    assert cause in error
    assert "r.csv" in error
    assert not (tmp_path / "a.toml").exists()


def test_what_is_missing_is_named(tmp_path):
    out = ("--out", tmp_path / "a.toml")
    assert "--describe" in refusal("discover", *out)
    folder = f"vectors.encoder={ROOT / 'nowhere'}"
    assert "is not a folder" in refusal("discover", SAMPLE / "reviews.csv", "--set", folder, *out)


def test_a_large_file_is_sampled(flights, monkeypatch):
    monkeypatch.setattr(_discovery, "MAX_REVIEWS", 50)
    assert _discovery.discover_aspects(iter(flights)).reviews == 50


def test_a_collocation_is_one_term_and_a_repeated_clause_counts_once():
    reviews = [f"the cabin crew {verb}" for verb in ("smiled", "slept", "sang", "frowned", "vanished")] * 3
    counts = {term.text: len(term.clauses) for term in key_terms(reviews, "en")}
    assert counts["cabin crew"] == 5
    assert not {"crew", "the"} & set(counts)
    assert words_of("खाना अच्छा था। ठीक") == ["खाना", "अच्छा", "था", "ठीक"]
