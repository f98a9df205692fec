"""Gold files in any layout, against predictions that are matched to them."""

import json

import pandas as pd
import pytest
from conftest import planted_rows
from support import ROOT, TINY, cli, options, read_csv, refusal, write_csv, write_jsonl

import aspectkit

CASES = ROOT / "tests/features/corpora/cases"
GOLD = [
    {"id": "a", "text": "good soup, bad soup", "opinions": [["food", "positive"], ["food", "negative"]]},
    {"id": "b", "text": "rude, and no wifi", "opinions": [["staff", "negative"], ["wifi", "negative"]]},
    {"id": "c", "text": "we went on Monday", "opinions": []},
    {"id": "d", "text": "the soup will do", "opinions": [["food", "neutral"], ["food", "neutral"]]},
]
PREDICTED = [
    ["id", "food", "staff", "price"],
    ["d", "positive", "", ""],
    ["c", "", "", "negative"],
    ["b", "", "negative", ""],
    ["a", "positive", "", ""],
]


def card(*arguments):
    return json.loads(cli("evaluate", *arguments, "--json").out)


def long_rows(count, seed):
    header, *rows = planted_rows(count, seed)
    opinions = [
        [f"c{number}", row[3], aspect, label]
        for aspect in header[4:]
        for number, row in enumerate(rows)
        if (label := row[header.index(aspect)]) != "未提及"
    ]
    return [["content_id", "评论", "主题", "情感"], *opinions]


def test_pair_f1_is_against_the_pairs_as_the_file_gives_them(tmp_path):
    gold = write_jsonl(tmp_path / "gold.jsonl", GOLD)
    predictions = write_csv(tmp_path / "p.csv", PREDICTED)
    scores = card(gold, predictions)
    assert scores["pair_f1"] == pytest.approx(2 * 2 / (5 + 4))
    assert scores["detection_f1"] == pytest.approx(2 * 3 / (4 + 4))
    outcome = cli("evaluate", gold, predictions)
    assert "pair F1 0.4444" in outcome.out
    assert "no predictions for wifi" in outcome.err
    assert card(gold, write_jsonl(tmp_path / "same.jsonl", GOLD[::-1]))["pair_f1"] == 1


def test_cells_without_a_gold_label_are_not_scored(tmp_path):
    gold = write_csv(tmp_path / "gold.csv", [["id", "food", "staff"], [1, "positive", ""], [2, "none", "negative"]])
    rows = [["id", "food", "staff"], [1, "positive", "positive"], [2, "none", "negative"]]
    assert card(gold, write_csv(tmp_path / "p.csv", rows), "--blank", "unknown")["pair_f1"] == 1
    assert card(gold, tmp_path / "p.csv")["pair_f1"] == pytest.approx(0.8)


def test_a_long_gold_file_is_scored_against_its_own_predictions(model, tmp_path):
    rows = [
        *long_rows(30, 5),
        ["new", "停车很方便，菜很好吃。", "停车", "中评"],
        ["new", "停车很方便，菜很好吃。", "口味", "好评"],
    ]
    gold = write_csv(tmp_path / "gold.csv", rows)
    cli("predict", model, gold, "--out", tmp_path / "p.csv")
    scores = card(gold, tmp_path / "p.csv")
    assert scores["rows"] == len({row[0] for row in rows[1:]})
    header, *predicted = read_csv(tmp_path / "p.csv")
    wanted = {(row[0], *row[2:]) for row in rows[1:]}
    given = {(row[0], *pair) for row in predicted for pair in zip(header[4:], row[4:], strict=True)}
    given = {pair for pair in given if pair[2] != "未提及"}
    assert 0.95 < scores["pair_f1"] == pytest.approx(2 * len(wanted & given) / (len(wanted) + len(given)))
    assert card(gold, write_csv(tmp_path / "turned.csv", [header, *predicted[::-1]])) == scores
    once = {row[0]: [row[0], *row[4:]] for row in predicted[::-1]}
    assert card(gold, write_csv(tmp_path / "once.csv", [[header[0], *header[4:]], *once.values()])) == scores


def test_a_copy_of_the_gold_labels_is_never_taken_for_predictions(model, tmp_path):
    def predicted(rows):
        cli("predict", model, write_csv(tmp_path / "gold.csv", rows), "--out", tmp_path / "p.csv")
        return tmp_path / "gold.csv", tmp_path / "p.csv"

    header, *rows = planted_rows(30, 5)
    scores = card(*predicted([[*header[:-1], "停车"], *rows]))
    assert scores["aspects"]["停车"]["classes"]["好评"]["recall"] == 0
    assert "no predictions for the aspects" in refusal("evaluate", *predicted([[*header[:4], *"abc"], *rows]))
    header, *rows = long_rows(30, 5)
    renamed = [header, *([*row[:2], f"别的{row[2]}", row[3]] for row in rows)]
    assert "no predictions for the aspects" in refusal("evaluate", *predicted(renamed))


def test_repeated_ids_are_never_matched_by_position(tmp_path):
    gold = CASES / "gold_dup_id.csv"
    assert "shares the id '1'" in refusal("evaluate", gold, CASES / "pred_dup_id_shuffled.csv")
    header, *rows = read_csv(gold)
    assert card(gold, write_csv(tmp_path / "with_text.csv", [header, *rows[::-1]]))["macro_f1"] == 1
    in_order = [[row[0], *row[4:]] for row in [header, *rows]]
    assert card(gold, write_csv(tmp_path / "in_order.csv", in_order))["macro_f1"] == 1


def test_rows_without_ids_are_matched_by_their_text(tmp_path):
    header, *rows = planted_rows(20, 5)
    gold = write_csv(tmp_path / "gold.csv", [header, *rows])
    assert card(gold, write_csv(tmp_path / "p.csv", [header, *rows[::-1]]))["macro_f1"] == 1
    assert "another review" in refusal("evaluate", gold, write_csv(tmp_path / "p.csv", planted_rows(20, 6)))


def test_the_encoding_and_the_id_column_are_those_of_the_users_file(model, tmp_path):
    header, *rows = planted_rows(20, 5)
    rows = [["单号", *header], *([f"k{number}", *row] for number, row in enumerate(rows))]
    gold = write_csv(tmp_path / "gold.csv", rows, "gb18030")
    flags = ("--encoding", "gb18030", "--id-column", "单号", "--text-column", "评论")
    submission = write_csv(
        tmp_path / "s.csv", [["id", *header[4:]], *([r[0], *r[5:]] for r in rows[:0:-1])], "utf-8-sig"
    )
    for name in ("p.csv", "p.jsonl"):
        cli("predict", model, gold, "--out", tmp_path / name, *flags)
        assert card(gold, tmp_path / name, *flags)["macro_f1"] == 1
    assert card(gold, submission, *flags)["macro_f1"] == card(gold, gold, *flags)["macro_f1"] == 1
    assert json.loads(cli("compare", gold, submission, tmp_path / "p.csv", "--json", *flags).out)["difference"] == 0


def test_run_takes_a_folder_of_long_tables(tmp_path):
    write_csv(tmp_path / "data/train.csv", long_rows(120, 1), "gb18030")
    write_csv(tmp_path / "data/test.csv", long_rows(20, 2), "gb18030")
    write_csv(tmp_path / "data/testb.csv", [row[:2] for row in long_rows(20, 3)], "gb18030")
    cli("run", tmp_path / "data", "--out", tmp_path, "--preset", "linear", "--encoding", "gb18030", *options(TINY))
    assert json.loads((tmp_path / "cv_folds/reports/test.json").read_text())["pair_f1"] > 0.95


def test_fit_takes_a_long_frame():
    header, *rows = long_rows(120, 1)
    predictor = aspectkit.fit(pd.DataFrame(rows, columns=header), preset="linear", settings=TINY, verbose=False)
    assert predictor.predict("菜很难吃。店员热情。").iloc[0].to_dict() == {"价格": "", "口味": "差评", "服务": "好评"}
