import random
from pathlib import Path

import pytest

from aspectkit import InputError
from aspectkit.features.tables._columns import id_choice, id_column, reviews, text_choice, text_column
from aspectkit.features.tables._joining import with_joined_text
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import table_of

BOOKING = Path(__file__).parent / "cases" / "booking_liked_disliked.csv"
ROWS = range(40)
LONG = [f"We waited {n} minutes for the soup, and it came cold. The waiter never said sorry." for n in ROWS]
SHORT = [f"等了{n}分钟，太慢" for n in ROWS]
RARE = [text if n % 10 == 0 else "" for n, text in enumerate(SHORT)]
TITLES = [f"Never again, part {n}" for n in ROWS]
THANKS = [f"Thank you, guest {n}. We hope to serve you our tasty food again soon, and wish you well." for n in ROWS]
BLANK = [""] * len(ROWS)
NUMBERS = [str(n) for n in ROWS]
VERDICTS = ["好评", "差评"] * 20
UNRELATED = {
    "stars": [str(n % 5 + 1) for n in ROWS],
    "shop": ["一号店", "二号店"] * 20,
    "who": [f"Guest Number{n}" for n in ROWS],
    "posted": [f"2024-03-05 10:{n:02}:00" for n in ROWS],
    "page": [f"https://example.org/reviews/{n}?language=en&sort=newest" for n in ROWS],
    "token": [f"ChZDSUhNMG9nS0VJQ0FnSUR{n}cXZpN0pREAE" for n in ROWS],
    "address": [f"Number {n}, Long Lane, Old Town, by the bridge over the river" for n in ROWS],
    "owner_reply": THANKS,
    "photos": [f'[{{"caption": "The soup, as it came to table {n}, long after we had asked."}}]' for n in ROWS],
    "user_id": NUMBERS,
    "review_count": NUMBERS,
    "empty": BLANK,
}
CLEAR = [
    ({"text": RARE, "商家回复": THANKS}, "text"),
    ({"text": BLANK, "responseFromOwnerText": THANKS}, "text"),
    ({"title": TITLES, "text": LONG}, "text"),
    ({"评论": SHORT, "textTranslated": LONG}, "评论"),
    ({"评价": VERDICTS, "顾客的话": SHORT}, "顾客的话"),
    ({"review": NUMBERS, "body": LONG}, "body"),
    ({"Comments": BLANK, "句子": SHORT}, "句子"),
    ({"reviews.title": TITLES, "reviews.text": LONG}, "reviews.text"),
    ({"评论用户内容": RARE, "评论用户菜品": TITLES}, "评论用户内容"),
    ({"评论": ["好吃", "一般"] * 20}, "评论"),
    ({"口味评价": VERDICTS, "顾客反馈": SHORT}, "顾客反馈"),
    ({"Response": LONG}, "Response"),
    ({"a": TITLES, "b": LONG}, "b"),
]
UNCLEAR = [
    {"likedText": LONG, "dislikedText": RARE},
    {"pros": LONG, "cons": TITLES},
    {"优点": [f"菜{n}" for n in ROWS], "缺点": SHORT},
    {"初评": SHORT, "追评": RARE},
    {"review": LONG, "comment": SHORT},
    {"a": LONG, "b": THANKS},
    {"text": RARE, "respuesta": THANKS},
    {"text": BLANK, "respuesta": THANKS},
    {"顾客的话": SHORT, "response": THANKS},
]


def table_from(columns):
    return table_of("t", list(columns), [list(cells) for cells in zip(*columns.values(), strict=True)])


def disguises(columns):
    """The table, and then in other orders with unrelated columns among its own."""
    rng = random.Random(0)
    yield table_from(columns)
    for _ in range(12):
        items = [*columns.items(), *rng.sample(list(UNRELATED.items()), rng.randint(0, len(UNRELATED)))]
        rng.shuffle(items)
        yield table_from(dict(items))


@pytest.mark.parametrize(("columns", "name"), CLEAR)
def test_order_and_unrelated_columns_change_no_choice(columns, name):
    for table in disguises(columns | {"index": NUMBERS, "review_id": NUMBERS}):
        assert table.columns[text_column(table)] == name
        assert table.columns[id_column(table)] == "review_id"


@pytest.mark.parametrize("columns", UNCLEAR)
def test_two_plausible_columns_are_asked_about(columns):
    for table in disguises(columns):
        with pytest.raises(InputError, match=r"could be in .*--text-column") as refusal:
            text_column(table)
        assert all(repr(name) in str(refusal.value) for name in columns)


@pytest.mark.parametrize("columns", [{"owner_reply": THANKS}, {"shop": TITLES}, {"a": [f"North{n}" for n in ROWS]}])
def test_nothing_else_stands_in_for_missing_reviews(columns):
    with pytest.raises(InputError, match="no column looks like reviews"):
        text_column(table_from({"stars": NUMBERS} | columns))


def test_reviews_may_start_after_many_blank_rows():
    assert text_column(table_from({"a": TITLES * 16, "text": BLANK * 15 + LONG})) == 1


def test_a_remembered_name_holds_unless_its_column_has_no_reviews():
    assert text_column(table_from({"text": LONG, "评价": SHORT}), remembered="评价") == 1
    assert text_column(table_from({"text": LONG, "评价": BLANK}), remembered="评价") == 1
    assert text_column(table_from({"text": LONG, "评价": VERDICTS}), remembered="评价") == 0
    assert text_column(table_from({"text": LONG, "评价": NUMBERS}), remembered="评价") == 0


def test_an_id_that_repeats_gives_way_to_one_that_does_not():
    table = table_from({"id": ["1", "2"] * 20, "sentence_id": NUMBERS, "text": LONG})
    assert id_choice(table) == "column 'sentence_id' (runner-up: 'id')"
    assert id_choice(table_from({"post_id": ["1", "2"] * 20, "text": LONG})) is None


def test_the_runner_up_is_shown():
    assert (
        text_choice(table_from({"owner_reply": THANKS, "text": RARE}), 1) == "column 'text' (runner-up: 'owner_reply')"
    )
    assert text_choice(table_from({"id": NUMBERS, "text": RARE}), 1) == "column 'text'"


def test_several_columns_are_joined():
    with pytest.raises(InputError, match="--text-column likedText,dislikedText"):
        text_column(open_table(BOOKING))
    named = "likedtext, dislikedText"
    table = open_table(BOOKING, text=named)
    column = text_column(table, named)
    texts = list(reviews(table, column))
    assert texts[0] == "Lovely noodles at breakfast, and the staff at the desk were kind to us."
    assert texts[1].endswith("were kind to us.\nThe room was dirty and loud.")
    # The name is what a model remembers, and what a report finds in its predictions.
    name = table.columns[column]
    assert name == "likedText + dislikedText"
    assert open_table(BOOKING, text=name).columns == with_joined_text(table, named).columns == table.columns
    assert text_column(table) == column


def test_a_missing_one_of_several_columns_is_named():
    with pytest.raises(InputError, match="there is no column 'title'"):
        text_column(open_table(BOOKING, text="likedText,title"), "likedText,title")


def test_a_name_with_a_comma_is_one_name():
    table = with_joined_text(table_from({"a": LONG, "b": LONG, "a,b": SHORT}), "a,b")
    assert text_column(table, "a,b") == len(table.columns) - 1 == 2


def test_several_names_find_their_joined_column_without_its_parts():
    assert text_column(table_from({"id": NUMBERS, "pros + cons": LONG}), "pros,cons") == 1
