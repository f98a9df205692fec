"""Label sets through the commands: every form of file in, and predictions, scores and pages out."""

import json

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from support import (
    TINY,
    TOPICS,
    cli,
    options,
    read_jsonl,
    read_records,
    refusal,
    shared,
    tagged_rows,
    write_csv,
    write_jsonl,
)

import aspectkit
from aspectkit.pipeline.server._app import make_app
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.tasks._held_out import HeldOut

ROWS = [("the soup was cold", ["food", "heat"]), ("slow and cold", ["heat", "wait"]), ("a fine soup", ["food"])]
COUNTS = {"food": 2, "heat": 2, "wait": 1}


def counts(path, *flags):
    lines = cli("train", path, "--out", path.with_name("unused"), "--dry-run", *flags).out.splitlines()
    return {line.rpartition(": ")[0]: int(line.rpartition(": ")[2]) for line in lines}


def card(gold, predictions, *flags):
    return json.loads(cli("evaluate", gold, predictions, "--json", *flags).out)


def sentence(name, kind, number=0):
    mention = {"start": 2, "end": 3, "labels": {"Dr": ["/person", "/person/doctor"], "Lake": ["/place"]}[kind]}
    return {"tokens": ["[", kind, name, "]", str(number)], "mentions": [mention] * (number % 3), "page": number}


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        repr,
        lambda labels: str(np.array(labels)),
        lambda labels: str(set(labels)),
        lambda labels: str(tuple(labels)),
        lambda labels: f"[{', '.join(labels)}]",
        "; ".join,
        "，".join,
        "|".join,
        " ".join,
        "、".join,
        "\n".join,
    ],
)
def test_a_column_of_lists_as_people_write_it(spell, tmp_path):
    rows = [["评论", "标签"], *([text, spell(labels)] for text, labels in ROWS)]
    assert counts(write_csv(tmp_path / "a.csv", rows, "gb18030")) == COUNTS


def test_a_label_may_hold_a_space(tmp_path):
    rows = [["text", "topic"], ["one", "slow service"], ["two", "cold food"], ["three", "slow food"]]
    assert list(counts(write_csv(tmp_path / "a.csv", rows), "--labels", "topic")) == [
        "cold food",
        "slow food",
        "slow service",
    ]
    assert counts(tmp_path / "a.csv", "--labels", "topic", "--separator", " ")["slow"] == 2


def test_columns_of_0_and_1_stay_aspects_unless_label_sets_are_asked_for(tmp_path):
    rows = [["text", *COUNTS], *([text, *(int(name in labels) for name in COUNTS)] for text, labels in ROWS)]
    path = write_csv(tmp_path / "a.csv", rows)
    assert counts(path, "--preset", "sgm") == counts(path, "--labels", "food,heat,wait") == COUNTS
    assert "Aspects (3)" in cli("train", path, "--out", tmp_path / "m", "--dry-run").err
    write_csv(path, [*rows, ["odd", 1, 7, 0]])
    assert "row 5, column 'heat': '7' is neither" in refusal("train", path, "--out", "m", "--labels", "food,heat")


def test_one_odd_cell_does_not_turn_columns_of_0_and_1_into_aspects(tmp_path):
    def table(odd):
        rows = [[f"review {n}", n % 2, int(n < 5)] for n in range(20)]
        return write_csv(tmp_path / "a.csv", [["text", "food", "wait"], *rows, ["odd", 1, odd]])

    assert counts(table("n/a"), "--preset", "sgm") == {"food": 11, "wait": 5}
    flags = ("--out", tmp_path / "m", "--preset", "attentionxml", "--dry-run")
    assert "row 22, column 'wait': '#REF!' is neither 0 nor 1" in refusal("train", table("#REF!"), *flags)
    assert "Aspects (2)" in cli("train", table(-1), *flags).err


def test_a_column_of_a_few_words_is_no_aspect_beside_label_sets(tmp_path):
    rows = [{"text": text, "labels": labels, "site": site} for text, labels in ROWS for site in ("north", "south")]
    assert counts(write_jsonl(tmp_path / "a.jsonl", rows))["wait"] == 2


def test_one_column_of_classes_with_long_names_stays_an_aspect(tmp_path):
    rows = [[f"review {n}", ["very good", "good", "very bad", "bad"][n % 4]] for n in range(20)]
    path = write_csv(tmp_path / "a.csv", [["text", "label"], *rows])
    assert "Aspects (1)" in cli("train", path, "--out", "m", "--dry-run").err


def test_tags_beside_aspects_leave_them_aspects(tmp_path):
    rows = [{"text": text, "tags": labels, "taste": "positive", "price": "negative"} for text, labels in ROWS]
    assert "Aspects (2)" in cli("train", write_jsonl(tmp_path / "a.jsonl", rows), "--out", "m", "--dry-run").err


@pytest.mark.parametrize("names", [("text_val", "label_val"), ("val.src", "val.tgt")])
def test_line_aligned_files(names, tmp_path):
    texts, labels = (tmp_path / name for name in names)
    texts.write_text("\n".join(text for text, _ in ROWS))
    labels.write_text("\r\n".join(" ".join(found) for _, found in ROWS) + "\r\n\r\n")
    assert counts(texts) == counts(labels) == COUNTS
    labels.write_text("food\n")
    assert f"3 lines, but {names[1]} has 1" in refusal("train", texts, "--out", tmp_path / "m")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "a", "labels": [["x"]]}, "is no label"),
        ({"text": "a", "labels": list(range(1001))}, "limit for a row"),
        ({"tokens": ["a"], "mentions": [{"start": 0, "end": 2, "labels": []}]}, "runs from 0 to 2, in 1 tokens"),
        ({"tokens": ["a"], "mentions": "a"}, "must be a list"),
    ],
)
def test_a_bad_row_is_named(row, cause, tmp_path):
    good = sentence("Ada", "Dr", 1) if "tokens" in row else {"text": "the soup", "labels": ["x"]}
    message = refusal("train", write_jsonl(tmp_path / "a.jsonl", [good, row]), "--out", tmp_path / "m")
    assert "a.jsonl, row 2" in message
    assert cause in message


def test_the_real_files_load(tmp_path):
    assert len(counts(shared("aapd/text_val"))) == 54
    assert counts(shared("entity_types/figer_test.jsonl"))["/person"] > 100


def test_predictions_keep_the_rows_and_their_gold_labels(tag_model, tagged, tmp_path):
    cli("predict", tag_model, tagged / "test.jsonl", "--out", tmp_path / "out.jsonl")
    for before, after in zip(read_jsonl(tagged / "test.jsonl"), read_jsonl(tmp_path / "out.jsonl"), strict=True):
        assert list(after) == ["id", "shop", "text", "labels_gold", "labels", "ranked"]
        assert (after["text"], after["labels_gold"]) == (before["text"], before["labels"])
        assert sorted(after["labels"]) == sorted(before["labels"])
        assert [label for label, _ in after["ranked"][: len(after["labels"])]] == after["labels"]
        assert after["ranked"] == sorted(after["ranked"], key=lambda pair: -pair[1])


@pytest.mark.parametrize("kind", ["jsonl", "csv", "xlsx"])
def test_any_output_is_scored_and_reported(kind, tag_model, tagged, tmp_path):
    cli("predict", tag_model, tagged / "test.jsonl", "--evidence", "--out", out := tmp_path / f"out.{kind}")
    scores = card(tagged / "test.jsonl", out)
    assert (scores["micro_f1"], scores["p@1"], scores["hamming_loss"], set(scores["labels"])) == (1, 1, 0, set(TOPICS))
    assert "nDCG@3" in cli("evaluate", tagged / "test.jsonl", out, "--csv", tmp_path / "table.csv").out
    assert len(read_records(tmp_path / "table.csv")) == len(TOPICS)
    assert "Groups: shop." in cli("report", out, "--out", tmp_path / "page.html").err
    assert "the garage again" in (tmp_path / "page.html").read_text(encoding="utf-8")
    if kind == "csv":
        assert not any(row["labels"].startswith("=") for row in read_records(out))


def test_gold_in_columns_of_0_and_1_is_scored(tag_model, tmp_path):
    rows = [[row["text"], *(int(name in row["labels"]) for name in TOPICS)] for row in tagged_rows(20, 5)]
    gold = write_csv(tmp_path / "gold.csv", [["text", *TOPICS], *rows])
    cli("predict", tag_model, gold, "--out", tmp_path / "out.csv")
    assert card(gold, tmp_path / "out.csv")["micro_f1"] == 1


def test_a_label_never_trained_on_counts_as_missed(tagged, tmp_path):
    rows = [row | {"labels": [*row["labels"], "soup"]} for row in tagged_rows(20, 5)]
    gold, model = write_jsonl(tmp_path / "gold.jsonl", rows), tmp_path / "model"
    assert (
        "Validation file: micro-F1 0."
        in cli("train", tagged / "train.jsonl", "--valid", gold, "--out", model, *options(TINY)).out
    )
    cli("predict", model, gold, "--probabilities", "--out", tmp_path / "out.jsonl")
    assert all(label != "soup" for row in read_jsonl(tmp_path / "out.jsonl") for label, _ in row["ranked"])
    assert card(gold, tmp_path / "out.jsonl")["labels"]["soup"] == {"precision": 0, "recall": 0, "f1": 0, "support": 20}


def test_other_tools_files_are_matched_by_id_and_compared(tmp_path):
    gold = write_jsonl(tmp_path / "gold.jsonl", [{"id": 1, "labels": ["a"]}, {"id": 2, "labels": ["b"]}, {"id": 3}])
    other = write_csv(tmp_path / "other.csv", [["id", "tags"], [3, "a"], [2, "b; c"], [1, "a"]])
    assert card(gold, other)["micro_f1"] == pytest.approx(0.8)
    assert json.loads(cli("compare", gold, other, gold, "--json").out)["difference"] == pytest.approx(0.2)
    assert "no prediction for id '3'" in refusal(
        "evaluate", gold, write_jsonl(other.with_suffix(".jsonl"), read_jsonl(gold)[:2])
    )


def test_mentions_are_typed_in_their_sentences(tmp_path):
    rows = [sentence(f"Name{n % 7}", ("Dr", "Lake")[n % 2], n) for n in range(90)]
    gold, model, out = write_jsonl(tmp_path / "a.jsonl", rows), tmp_path / "model", tmp_path / "out.jsonl"
    cli("train", gold, "--preset", "wsabie", "--out", model, *options(TINY | {"training.epochs": 30}))
    cli("predict", model, gold, "--out", out)
    assert [row["tokens"] for row in read_jsonl(out)] == [row["tokens"] for row in rows]
    mention = read_jsonl(out)[2]["mentions"][1]
    assert mention["labels"] == mention["labels_gold"] == ["/person", "/person/doctor"]
    cli("predict", model, gold, "--out", tmp_path / "out.csv")
    assert card(gold, out) == card(gold, tmp_path / "out.csv")
    assert card(gold, out)["by_level"]["2"]["micro_f1"] == 1
    assert set(counts(gold, "--set", "data.depth=1")) == {"/person", "/place"}
    assert aspectkit.load(model).predict("( Lake [[Name9]] )")["labels"][0] == ["/place"]
    assert "row 2" in refusal("predict", model, write_csv(tmp_path / "b.csv", [["text"], ["no mark"]]), "--out", out)
    assert (
        TestClient(make_app(read_system(model), ["testserver"]))
        .post("/predict", json={"texts": ["no mark"]})
        .status_code
        == 422
    )


def test_a_frame_with_lists_and_rows_without_tags():
    frame = pd.DataFrame(tagged_rows(200, 1) + [{"text": f"visit {n}", "labels": []} for n in range(20)])
    model = aspectkit.fit(frame[["text", "labels"]], settings=TINY, verbose=False)
    found = model.predict(pd.Series(["visit 3", "the car again"], index=["a", "b"]))["labels"]
    assert found.to_dict() == {"a": [], "b": ["parking"]}


def test_models_with_other_folds_blend_and_report(tag_model, tagged, tmp_path):
    flags = options(TINY | {"folds.count": 1})
    cli("train", tagged / "train.jsonl", "--preset", "sgm", "--out", tmp_path / "sgm", *flags)
    blended = cli("blend", tag_model, tmp_path / "sgm", "--out", tmp_path / "blend").out
    assert f"{len(HeldOut.load(tmp_path / 'sgm').keys)} rows" in blended
    cli("predict", tmp_path / "blend", tagged / "test.jsonl", "--out", tmp_path / "out.jsonl")
    assert card(tagged / "test.jsonl", tmp_path / "out.jsonl")["micro_f1"] > 0.95
    for language, heading in (("en", "Training curves: sgm"), ("zh", "最常见的标签")):
        cli("report", tmp_path / "blend", "--language", language, "--out", tmp_path / "page.html")
        assert heading in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("preset", ["fast", "wsabie", "attentionxml"])
def test_tuning_gives_settings_that_train(preset, tagged, tmp_path):
    flags = options({key: value for key, value in TINY.items() if key != "network.hidden"} | {"folds.count": 1})
    assert (
        "micro-F1"
        in cli("tune", tagged / "train.jsonl", "--preset", preset, "--trials", 2, "--out", tmp_path, *flags).out
    )
    cli("train", tagged / "train.jsonl", "--config", tmp_path / "best.toml", "--out", tmp_path / "model")


def test_the_server(tag_model):
    client = TestClient(make_app(read_system(tag_model), ["testserver"]))
    assert client.get("/health").json()["labels"] == len(TOPICS)
    first, empty = client.post("/predict", json={"texts": ["hi, the car again", ""], "evidence": True}).json()[
        "predictions"
    ]
    assert (first["labels"], first["ranked"][0][0]) == (["parking"], "parking")
    assert first["evidence"] == {"parking": {"start": 4, "end": 17, "text": "the car again"}}
    assert empty == {"labels": [], "ranked": [], "evidence": {}}
    assert client.post("/predict", json={"texts": [], "evidence": True}).json() == {"predictions": []}


def test_what_is_for_the_other_kind_of_labels_says_so(tag_model, model, tagged, planted, tmp_path):
    out = ("--out", tmp_path / "out.xlsx")
    assert "is for label sets" in refusal("train", planted / "train.csv", "--preset", "sgm", *out)
    assert "is for aspects" in refusal("train", tagged / "train.jsonl", "--teacher", model, *out)
    assert "Use `train`" in refusal("run", tagged, *out)
    assert "models of aspects" in refusal("export", tag_model, *out)
    assert "models of aspects" in refusal("suggest", tag_model, tagged / "test.jsonl", *out)
    assert "models of aspects" in refusal("blend", model, tag_model, *out)
    assert "not trained on the labels" in refusal("blend", tag_model, model, *out)


def test_a_label_with_a_comma_is_whole_in_a_gold_file_without_a_semicolon(tmp_path):
    topics = {"profits rose": "Earnings, results", "wheat fell": "Grain"}
    single = [[f"{words} on day {day}", label] for day in range(20) for words, label in topics.items()]
    both = [[f"profits rose, wheat fell in week {week}", "Earnings, results; Grain"] for week in range(10)]
    train = write_csv(tmp_path / "train.csv", [["text", "labels"], *single, *both])
    gold = write_csv(tmp_path / "gold.csv", [["text", "labels"], *single])
    cli("train", train, "--preset", "linear", "--out", tmp_path / "m", *options(TINY))
    cli("predict", tmp_path / "m", gold, "--out", tmp_path / "p.csv")
    assert card(gold, tmp_path / "p.csv")["micro_f1"] == 1
