"""Who labelled each row, labels in a model's own schema, and label sets as they are typed."""

import pytest
from reading import CASES, label_sets, read, table, verdicts

from aspectkit import InputError
from aspectkit.features.corpora._labelled import read_in_schema
from aspectkit.features.corpora._layout import Layout
from aspectkit.features.labels._corpus import Source
from aspectkit.features.labels._schema import MEANINGS, AspectSchema

SCHEMA = AspectSchema(("taste", "wait"), ("-2", "-1", "0", "1"), MEANINGS, {"taste": {"zh": "口味"}})


@pytest.mark.parametrize(
    ("extra", "sources"),
    [
        ({}, [Source.PERSON] * 2),
        ({"labelled_by": ["model: a", "Ann"]}, [Source.LANGUAGE_MODEL, Source.PERSON]),
        ({"taste_p_1": [0.9, 0.1]}, [Source.TEACHER] * 2),
        ({"model_checked": ["no", "no"], "labelled_by": ["", "Ann"]}, [Source.TEACHER, Source.PERSON]),
        ({"taste_gold": [1, 1], "labelled_by": ["Ann", "Ann"]}, [Source.TEACHER] * 2),
        ({"taste_p_1": [0.9, 0.1], "suggested_labels": ["", ""]}, [Source.PERSON] * 2),
    ],
)
def test_a_file_says_who_labelled_each_row(extra, sources):
    columns = {"text": ["Lovely soup", "Cold soup"], "taste": [1, -1]} | extra
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    assert read(rows).corpora[0].row_sources.tolist() == sources


def in_schema(rows, **options):
    (corpus,) = read_in_schema([table(rows)], SCHEMA, Layout(**options)).corpora
    assert corpus.schema == SCHEMA
    return verdicts(corpus)


@pytest.mark.parametrize(
    "rows",
    [
        [["text", "口味", "price"], ["Cold soup", "差评", "好评"]],
        [["text", "Taste", "Taste_p_1", "kinds"], ["Cold soup", -1, 0.1, "fault"]],
        [["text", "aspect", "polarity"], ["Cold soup", "taste", "negative"]],
    ],
)
def test_any_layout_in_a_models_schema(rows):
    assert in_schema(rows) == [{"taste": "negative", "wait": "?"}]


def test_a_workbook_that_nobody_has_filled_in_is_unknown():
    rows = [["text", "suggested_labels", "taste", "wait"], ["Cold soup", "taste: -1", "", ""]]
    assert in_schema(rows) == [{"taste": "?", "wait": "?"}]


def test_labels_that_do_not_fit_the_schema():
    flags = [["text", "taste"], ["Cold soup", 0], ["Lovely soup", 1]]
    assert in_schema(flags, classes={"0": "negative", "1": "positive"})[0]["taste"] == "negative"
    with pytest.raises(InputError, match="0 could be negative"):
        in_schema(flags)
    with pytest.raises(InputError, match="none of its aspects"):
        in_schema([["text", "price"], ["Too dear", "negative"]])


def test_argillas_responses_are_the_labels_and_its_suggestions_are_not():
    found = label_sets(CASES / "argilla_flat.jsonl")
    assert found[:5] == [{"taste"}, {"wait"}, {"price"}, {"taste", "wait"}, {"taste", "price"}]


def test_words_for_no_label_and_letter_case():
    cells = ["dish_taste; wait", "Dish_Taste", "dish_taste", "none", "N/A", "无; wait", "'=1+1"]
    rows = [["text", "labels"], *([f"Visit number {n}", cell] for n, cell in enumerate(cells))]
    assert label_sets(rows) == [
        {"dish_taste", "wait"},
        {"dish_taste"},
        {"dish_taste"},
        set(),
        set(),
        {"wait"},
        {"=1+1"},
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Earnings, results", "earnings, results", "Oil, gas"], [["Earnings, results"]] * 2 + [["Oil, gas"]]),
        (["Trade,Grain", "Trade"], [["Grain", "Trade"], ["Trade"]]),
    ],
)
def test_a_validation_file_is_read_with_the_training_files_labels(cells, expected):
    train = [["text", "labels"], ["Profits rose", "Earnings, results; Trade"], ["Wheat fell", "Grain; Trade"]]
    valid = read(train, [["text", "labels"], *(["Some news", cell] for cell in cells)]).corpora[1]
    assert list(map(sorted, valid.schema.names(valid.labels))) == expected
