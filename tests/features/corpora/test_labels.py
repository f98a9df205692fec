import numpy as np
import pytest
from support import SAMPLE, read_csv, refusal, shared, write_csv

from aspectkit import InputError
from aspectkit.features.corpora._labelled import read_labelled
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.labels._schema import OFFICIAL, UNKNOWN
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import table_of


def corpus(columns, **layout):
    rows = [[f"这是第{n}条很长的评论", *cells] for n, cells in enumerate(zip(*columns.values(), strict=True))]
    return read_labelled([table_of("t.csv", ["review", *columns], rows)], Layout(**layout)).corpora[0]


@pytest.mark.parametrize(
    "words",
    [
        ["-2", "-1", "0", "1"],
        ["-2.0", "−1", "０", "+1"],
        ["未提及", "差评", "中评", "好评"],
        ["未提及", "差評", "中評", "好評"],
        ["", "负面", "中性", "正面"],
        ["Not mentioned", "NEGATIVE", " neutral ", "Positive"],
    ],
)
def test_labels_as_typed(words):
    found = corpus({"a": words, "b": words[::-1]})
    assert found.labels.T.tolist() == [[0, 1, 2, 3], [3, 2, 1, 0]]
    assert found.schema.meanings == OFFICIAL.meanings


def test_synonyms_are_one_class_under_the_commonest():
    found = corpus({"a": ["好评", "好评", "正面", "差评", ""]})
    assert found.schema.classes == ("", "差评", "好评")
    assert found.labels[:, 0].tolist() == [2, 2, 2, 1, 0]


def test_other_columns_are_not_taken_for_aspects():
    labels = ["-2", "1", "0", "-1", "1"] * 8
    others = {
        "stars": list("11121") * 8,
        "mark": list("12345") * 8,
        "外卖": list("01001") * 8,
        "where": list("ABABA") * 8,
    }
    found = corpus({"": list(map(str, range(40))), **others, "a": labels, "never": [""] * 40, "b": labels[::-1]})
    assert found.schema.aspects == ("a", "never", "b")


def test_classes_of_the_users_own():
    found = corpus({"city": list("XYXYXY"), "a": list("ABCABC"), "b": ["B", "", "A", "A", "C", "B"]})
    assert (found.schema.aspects, found.schema.classes) == (("a", "b"), ("", "A", "B", "C"))
    scale = corpus({"a": list("12345") * 8, "b": list("54321") * 8})
    assert scale.schema.classes == ("", "1", "2", "3", "4", "5")
    assert not any(scale.schema.meanings[1:])
    named = corpus({"a": list("AB")}, aspects=["a"], classes={"A": "positive", "B": "negative"})
    assert named.schema.classes == ("", "B", "A")


def test_blanks():
    columns = {"a": ["1", "", "-2", ""], "b": ["", "-1", "0", ""]}
    assert corpus(columns).labels.tolist() == [[3, 0], [0, 1], [0, 2], [UNKNOWN, UNKNOWN]]
    assert corpus(columns, blank="unknown").labels[:2].tolist() == [[3, UNKNOWN], [UNKNOWN, 1]]


@pytest.mark.parametrize(("words", "slip"), [(["-2", "-1", "0", "1"], "2"), (["未提及", "差评", "好评"], "好平")])
def test_a_wrong_label_is_refused_by_row_and_column(words, slip):
    with pytest.raises(InputError, match=f"t.csv, row 2, column 'b': '{slip}'"):
        corpus({"a": words * 5, "b": [words[0], slip, *(words * 5)[2:]]})


def test_official_names_in_another_case():
    header, *rows = read_csv(SAMPLE / "valid.csv")
    tables = [table_of("t", names, rows) for names in (header, [name.upper().replace("_", " ") for name in header])]
    first, second = (read_labelled([table], Layout()).corpora[0] for table in tables)
    assert first.schema == second.schema == OFFICIAL
    assert np.array_equal(first.labels, second.labels)


@pytest.mark.parametrize(("file", "shape"), [("asap/train_sample.csv", (100, 18)), ("mams/train.xml", (3149, 8))])
def test_public_data_sets(file, shape):
    found = read_labelled([open_table(shared(file))], Layout()).corpora[0]
    assert found.labels.shape == shape
    assert found.schema.meanings == OFFICIAL.meanings


def test_a_header_without_rows_is_named_as_such(tmp_path):
    file = write_csv(tmp_path / "a.csv", [["评论", "口味"]])
    assert "a.csv: there is a header but no rows" in refusal("train", file, "--out", tmp_path / "m", "--dry-run")
