"""Each kind of file that people bring, with its right rows."""

import datetime
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import shared

from aspectkit import InputError
from aspectkit.features.tables import _decoding, _parquet
from aspectkit.features.tables._columns import reviews, text_column
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._writers import check_output_name, guarded, table_writer

CASES = Path(__file__).parent / "cases"
TEXTS = ["Cold soup, rude waiter.", "面条很好吃，服务员很热情。", "Would go again"]
RECORDS = [{"id": f"r{number}", "text": text} for number, text in enumerate(TEXTS)]
FRAME = pd.DataFrame(RECORDS)


def texts_of(path, **options):
    table = open_table(path, **options)
    return list(reviews(table, text_column(table)))


def records_of(path, **options):
    table = open_table(path, **options)
    return [dict(zip(table.columns, cells, strict=True)) for _, cells in table.rows()]


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("tsv_quotes.tsv", 5, '"Best in town, says the sign. It is not.'),
        ("tsv_quoted_word.tsv", 2, '"Fresh" fish that smelled old.'),
        ("wrapped_one_line.json", 4, "面条很好吃，服务员很热情。"),
        ("wrapped_pretty.json", 4, "面条很好吃，服务员很热情。"),
        ("txt_cr.txt", 5, "第一次来这家店，味道很好吃，位置很好找，店员一直板着脸，用了一张团购券。满满一大盘。"),
        ("txt_content.txt", 5, "Great food and friendly staff"),
        ("headerless_one_column.csv", 4, "服务员态度很差"),
        ("joined_with_bom.csv", 4, "面条很好吃，服务员爱理不理。"),
        ("semeval_phase_b.xml", 3, "The noodles tasted lovely and our waiter was kind."),
        ("half_emoji.jsonl", 2, "Lovely soup \ufffd"),
        ("reviews.parquet", 2, "面条很好吃。"),
        ("html_as.xls", 3, "面条很好吃，服务员很热情。"),
        ("labelstudio_full.json", 8, "The noodles tasted odd."),
        ("blank_text_reply.csv", 8, ""),
        ("all_blank_text.csv", 4, ""),
        ("paddlenlp.txt", 24, "面条太咸"),
        ("fasttext.txt", 12, "The noodles tasted odd."),
    ],
)
def test_exports_give_their_reviews(name, count, first):
    texts = texts_of(CASES / name)
    assert len(texts) == count
    assert texts[0] == first


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(TEXTS),
        "\n".join(map(json.dumps, TEXTS)),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "\n".join("\ufeff" + json.dumps(record) for record in RECORDS),
        json.dumps(RECORDS[:1]) + "\n" + json.dumps(RECORDS[1:]),
        json.dumps({"code": 0, "data": {"total": 3, "list": RECORDS, "tags": [{"name": "tasty"}]}}),
        json.dumps({"hits": {"hits": [{"_id": 1, "_source": record} for record in RECORDS]}}),
        json.dumps([{"review": record, "reply": {"text": "Thank you for coming, dear guest."}} for record in RECORDS]),
        json.dumps([{"shop": "A", "reviews": RECORDS[:2]}, {"shop": "B", "reviews": RECORDS[2:]}]),
        json.dumps({"data": [{"顾客的话": text} for text in TEXTS]}),
        json.dumps({record["id"]: {"text": record["text"]} for record in RECORDS}),
        json.dumps(FRAME.to_dict("list")),
        json.dumps([["id", "text"], *FRAME.to_numpy().tolist()]),
        *(FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "table", "records")),
    ],
    ids=range(18),
)
def test_json_in_its_common_shapes(saved, content):
    assert texts_of(saved("a.json", content)) == TEXTS


def test_reviews_inside_shops_keep_their_shop(saved):
    shops = [{"id": 1, "shop": "A", "reviews": RECORDS[:1]}, {"id": 2, "shop": "B", "reviews": RECORDS[1:2]}]
    assert records_of(saved("a.jsonl", "\n".join(map(json.dumps, shops)))) == [
        {"parent_id": 1, "shop": "A", **RECORDS[0]},
        {"parent_id": 2, "shop": "B", **RECORDS[1]},
    ]


def test_two_lists_of_reviews_are_asked_about(saved):
    path = saved("a.json", json.dumps({"train": RECORDS[:2], "test": RECORDS[2:]}))
    with pytest.raises(InputError, match=r"'train' or 'test'.*--sheet"):
        open_table(path)
    assert texts_of(path, sheet="test") == TEXTS[2:]


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Odd soup.", "labels": [{"text": "soup"}]},
        {"tokens": ["Paris"], "mentions": [{"text": "Paris"}]},
        {"tokens": ["Paris"], "labels": ["city"]},
    ],
)
def test_one_record_with_lists_is_one_row(saved, record):
    assert records_of(saved("a.jsonl", json.dumps(record))) == [record]


def test_a_json_nan_is_no_review(saved):
    assert texts_of(saved("a.jsonl", '{"text": NaN}\n{"text": "\\ud83d\\ude0b"}')) == ["", "😋"]


def test_json_on_one_line_has_a_limit_of_its_own(saved, monkeypatch):
    path = saved("a.json", json.dumps({"reviews": RECORDS * 5000}))
    monkeypatch.setattr(_decoding, "MAX_LINE_CHARACTERS", 1000)
    assert len(texts_of(path)) == 15_000


@pytest.mark.parametrize("name", ["wrapped_pretty.json", "semeval_phase_b.xml", "html_as.xls"])
def test_a_document_past_its_limit_is_refused(monkeypatch, name):
    monkeypatch.setattr(_decoding, "MAX_DOCUMENT_BYTES", 100)
    with pytest.raises(InputError, match=f"{name}: a JSON, XML or HTML document may have"):
        open_table(CASES / name)


def test_label_studio_keeps_its_annotations():
    first = records_of(CASES / "labelstudio_full.json")[0]
    assert first["annotations"][0]["result"][0]["value"] == {"choices": ["taste"]}


def test_semeval_sentences_and_whole_reviews(saved):
    opinions = '<Opinions><Opinion category="FOOD#QUALITY" polarity="negative"/></Opinions>'
    review = """<Reviews><Review rid="7"><sentences><sentence id="7:0"><text>Cold soup.</text>{}</sentence>
        <sentence id="7:1"><text>We left.</text></sentence></sentences>{}</Review></Reviews>"""
    pairs = [["FOOD#QUALITY", "negative"]]
    assert records_of(saved("a.xml", review.format(opinions, ""))) == [
        {"id": "7:0", "review_id": "7", "text": "Cold soup.", "opinions": pairs},
        {"id": "7:1", "review_id": "7", "text": "We left.", "opinions": []},
    ]
    whole = {"id": "7", "text": "Cold soup. We left.", "opinions": pairs}
    assert records_of(saved("a.xml", review.format("", opinions))) == [whole]
    assert open_table(saved("a.xml", review.format("", ""))).columns == ("id", "review_id", "text")
    assert records_of(CASES / "semeval_phase_b.xml")[0]["opinions"] == [["food", None]]


@pytest.mark.parametrize(("encoding", "text"), [("gb2312", "面条很好吃"), ("windows-1251", "очень вкусно")])
def test_plain_xml_in_its_declared_encoding(saved, encoding, text):
    document = f'<?xml version="1.0" encoding="{encoding}"?><all><row id="1"><body>{text}</body></row></all>'
    assert records_of(saved("a.xml", document.encode(encoding))) == [{"id": "1", "body": text}]


@pytest.mark.parametrize(
    ("file", "count"),
    [("semeval14/test.xml", 800), ("semeval16_es/test.xml", 881), ("hotels/test.txt", 150), ("cars/test.csv", 2625)],
)
def test_public_sets_have_their_rows(file, count):
    texts = texts_of(shared(f"domains/{file}"))
    assert len(texts) == count
    assert not any("####" in text for text in texts)


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        (
            ["Room #1, fine.####[('rooms', 'positive')]", "", "Meh####[['a', 'b'", "No marks", "Odd####[]"],
            [["Room #1, fine.", [["rooms", "positive"]]], ["Meh", "[['a', 'b'"], ["No marks", None], ["Odd", []]],
        ),
        (
            ["__label__a __label__b Cold soup", "Slow , rude\t__label__c", "Nothing", "__label__2 , Fine"],
            [["Cold soup", ["a", "b"]], ["Slow , rude", ["c"]], ["Nothing", []], ["Fine", ["2"]]],
        ),
        (
            ["cold soup , kind staff\t1,2 FOOD#QUALITY 0 0,1\t-1,-1 SERVICE#GENERAL 2 3,4"],
            [["cold soup , kind staff", [["FOOD#QUALITY", "negative"], ["SERVICE#GENERAL", "positive"]]]],
        ),
    ],
)
def test_lines_that_carry_their_labels(saved, lines, rows):
    assert [cells for _, cells in open_table(saved("a.train", "\r\n".join(lines))).rows()] == rows


@pytest.mark.parametrize("first", ["Cold soup", "好吃", "Great", "分量不足", "Good feedback"])
def test_a_first_review_is_no_header(saved, first, capsys):
    assert texts_of(saved("a.csv", f"{first}\n太咸了\n一般\n")) == [first, "太咸了", "一般"]
    assert "row 1 looks like a review" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["顾客的话", "Q7", "open_ended", "What did you think?", "likedText", "客户反馈", "0"])
def test_a_header_is_no_review(saved, name):
    assert texts_of(saved("a.csv", f"{name}\n太咸了\n一般\n")) == ["太咸了", "一般"]


def test_naming_the_column_settles_that_it_has_a_header(saved):
    assert texts_of(saved("a.csv", "说了啥\n太咸了\n"), text="说了啥") == ["太咸了"]


def test_two_columns_without_a_header(saved):
    assert records_of(saved("a.tsv", "1\t太咸了\n0\t还不错\n1\t上菜慢\n"))[0] == {"labels": "1", "text": "太咸了"}
    assert records_of(saved("a.csv", "r1,太咸了\nr2,还不错\n"))[0] == {"id": "r1", "text": "太咸了"}
    with pytest.raises(InputError, match="row 1: this looks like a review"):
        open_table(saved("a.csv", "1,太咸了,差评\n2,还不错,好评\n3,上菜慢,差评\n"))


@pytest.mark.parametrize("part", ['\ufeff"text"\n"{}"\n', '\ufeff"id","text"\r\n1,{}\r\n', "text,id\n{},1\n"])
def test_files_joined_end_to_end(saved, part):
    assert texts_of(saved("a.csv", part.format("太咸") + part.format("一般"))) == ["太咸", "一般"]


def test_a_quoted_tsv_keeps_its_line_breaks(saved):
    assert texts_of(saved("a.tsv", 'id\ttext\n1\t"Cold\n""fresh"" soup"\n')) == ['Cold\n"fresh" soup']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", (CASES / "lfs_pointer.csv").read_bytes(), "no table, but a Git LFS pointer"),
        ("a.csv", b"%PDF-1.4\n1 0 obj\n", "no table.*pdf"),
        ("a.txt", b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + bytes(range(256)), "no table.*png"),
        ("a.csv", "<!DOCTYPE html><html><body>Please log in</body></html>", "a web page with no table"),
        ("a.xls", '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>', "2003"),
        ("a.parquet", (CASES / "reviews.parquet").read_bytes()[:-20], "not readable Parquet"),
        ("a.csv", 'id,text\n1,"Best in town\n2,Cold soup\n3,Only the 12"\n4,Fine\n', "row 2: a quote opens here"),
        ("a.csv", "id,text\n1,Fine\ntext,id\nCold soup,2\n", "row 3: the header comes again"),
        ("a.json", json.dumps([{"text": "a", f"key{number}": 1} for number in range(6000)]), "limit is 5,000"),
        ("a.xls", "<table><tr><td colspan=4000>a<td colspan=4000>b", "limit is 5,000"),
    ],
    ids=range(10),
)
def test_what_is_no_table_is_refused_as_such(saved, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        records_of(saved(name, content))


def test_a_page_saved_as_a_workbook(saved):
    page = """<html><head><meta charset="gbk"><!--[if mso]><table><tr><td>x<![endif]--></head><TABLE border=1>
        <tr><td colspan=2>三月的导出</td></tr><tr><th>门店<th>评论
        <tr><td rowspan="2">甲店</td><td style='a:b'>太咸 &amp; 太贵<br>不来了 <3</td></tr>
        <tr><td><b>一般</b></td></tr>"""
    assert records_of(saved("a.xls", page.encode("gbk"))) == [
        {"门店": "甲店", "评论": "太咸 & 太贵\n不来了 <3"},
        {"门店": "甲店", "评论": "一般"},
    ]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp950", "這家餐廳的服務很好～價格‧也不貴"),
        ("gb18030", "面条很好吃😋，服务员很热情"),
        ("utf-32", "好吃"),
        ("cp949", "음식이 너무 짜고 직원이 불친절했어요"),
        ("cp932", "配送が早くて助かりました"),
        ("cp1251", "Доставка была долгой"),
    ],
)
def test_encodings_give_the_exact_text(saved, encoding, text):
    assert texts_of(saved("a.csv", f"id,text\n1,{text}\n".encode(encoding))) == [text]


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", "The café wasn’t bad"), ("gbk", "面条很好吃，服务员很热情")])
def test_the_first_foreign_letter_may_come_late(saved, encoding, text, capsys):
    content = "id,text\n" + "1,The soup was cold and the waiter was rude\n" * 10_000 + f"2,{text}\n"
    assert texts_of(saved("a.csv", content.encode(encoding)))[-1] == text
    assert "name its --encoding" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["gbk", "cp950", "utf-8", "utf-16-le"])
@pytest.mark.parametrize("shift", ["", "a"])
def test_a_character_may_straddle_the_sample(saved, encoding, shift):
    text = shift + "這家餐廳的服務很好，價格也不貴" * 2
    assert set(texts_of(saved("a.csv", ("text\n" + f"{text}\n" * 5000).encode(encoding)))) == {text}


@pytest.mark.parametrize("text", ["Très bon accueil, mais l’hôtel est bruyant", "Доставка была долгой", "面条很好吃"])
def test_one_cut_character_garbles_no_file(saved, text):
    content = f"text\n{text}\n{text}\n".encode() + "café".encode()[:-1] + b"\nFine\n"
    with pytest.raises(InputError, match="line 4: not valid utf-8"):
        texts_of(saved("a.csv", content))


def test_control_characters_do_not_make_a_file_binary(saved):
    assert texts_of(saved("a.txt", "\x1b[32mFine\x1b[0m\nCold\x0bsoup\n")) == ["\x1b[32mFine\x1b[0m", "Cold\x0bsoup"]


def test_a_named_encoding_wins(saved):
    path = saved("a.csv", "text\nочень вкусно\n".encode("cp1251"))
    assert texts_of(path, encoding="cp1251") == ["очень вкусно"]
    with pytest.raises(InputError, match="no encoding 'base64'"):
        open_table(path, encoding="base64")


def test_a_second_sheet_of_reviews_is_asked_about_whatever_its_column_is_called():
    with pytest.raises(InputError, match=r"'Jan' or 'Feb'.*--sheet"):
        open_table(CASES / "two_sheets.xlsx")
    assert len(texts_of(CASES / "two_sheets.xlsx", sheet="Jan")) == 20


def test_a_pages_tables_with_one_header_are_one(saved):
    table = "<table><tr><th>id<th>text<tr><td>1<td>{}</table>"
    assert texts_of(saved("a.xls", "".join(map(table.format, TEXTS)))) == TEXTS


def test_a_merged_shop_is_on_each_of_its_rows():
    assert [record["shop"] for record in records_of(CASES / "merged_shop.xlsx")] == ["一号店"] * 20 + ["二号店"] * 20


def test_error_cells_are_not_blanks():
    assert [record["taste"] for record in records_of(CASES / "label_errors.xlsx")].count("#REF!") == 10
    assert [record["taste"] for record in records_of(CASES / "error_cell.xls")] == ["negative", "#REF!"]


def test_a_date_that_excel_lacks_is_written_as_text(tmp_path):
    with table_writer(tmp_path / "a.xlsx", ["text", "date"]) as write:
        write(["Fine", datetime.date(1, 1, 1)])
    assert records_of(tmp_path / "a.xlsx") == [{"text": "Fine", "date": "0001-01-01"}]


def test_a_sheet_that_starts_further_in(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.title = "Empty"
    sheet = book.create_sheet("R&D")
    cells = {"C2": "Reviews", "C4": "shop", "D4": "id", "E4": "review", "C5": "A", "D5": 1234567890123456789}
    cells |= {"E5": "#NAME?", "D6": 1234567890123456, "E6": "Fine"}
    for place, value in cells.items():
        sheet[place] = value
    for cell_range in ("C2:E3", "C5:C7"):
        sheet.merge_cells(cell_range)
    book.save(tmp_path / "a.xlsx")
    assert records_of(tmp_path / "a.xlsx") == [
        {"shop": "A", "id": "1234567890123460000", "review": "#NAME?"},
        {"shop": "A", "id": 1234567890123456, "review": "Fine"},
    ]
    assert capsys.readouterr().err.count("row 5: a long number, such as an id, has lost its digits") == 1


def test_an_archive_is_no_workbook(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "text\nFine\n")
    with pytest.raises(InputError, match="unpack it"):
        open_table(tmp_path / "a.zip")


def test_parquet_keeps_types_that_show_late(tmp_path, monkeypatch):
    monkeypatch.setattr(_parquet, "_ROWS_WRITTEN", 1)
    moment = datetime.datetime(2024, 3, 5, 10, tzinfo=datetime.UTC)
    columns = ["id", "text", "taste", "share", "mixed", "labels", "at", "day", "extra"]
    rows = [
        [1234567890123456789, "", None, 1, 1, [], None, moment.date(), {}],
        [2, "007", -1, 0.5, "n/a", ["a", "b"], moment, "", None],
    ]
    with table_writer(tmp_path / "a.parquet", columns) as write:
        for row in rows:
            write(row)
    assert [cells for _, cells in open_table(tmp_path / "a.parquet").rows()] == [
        [1234567890123456789, "", None, 1.0, "1", [], None, moment.date(), "{}"],
        [2, "007", -1, 0.5, "n/a", ["a", "b"], moment, None, None],
    ]
    assert pq.read_schema(tmp_path / "a.parquet").field("taste").type == pa.int64()
    assert [path.name for path in tmp_path.iterdir()] == ["a.parquet"]


def test_parquet_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr(_parquet, "MAX_ROW_GROUP_BYTES", 10)
    with pytest.raises(InputError, match="a row group unpacks to over"):
        open_table(CASES / "reviews.parquet")


def test_parquet_without_its_extra_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for attempt in (open_table, check_output_name):
        with pytest.raises(InputError, match=r'pip install ".\[parquet\]"'):
            attempt(CASES / "reviews.parquet")


def test_reading_imports_no_heavy_library(tmp_path):
    FRAME.assign(at=pd.Timestamp("2024-03-05 10:00:00.000000001", tz="Asia/Shanghai")).to_parquet(tmp_path / "a.pq")
    script = """
import pathlib, sys
from aspectkit.features.tables._reader import open_table
print(next(open_table(pathlib.Path(sys.argv[1])).rows())[1][-1], {"torch", "pandas", "sklearn"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "a.pq"], capture_output=True, text=True)
    assert result.stdout == "2024-03-05 02:00:00+00:00 set()\n", result.stderr


def test_a_long_run_of_digits_is_guarded_at_once():
    """A quadratic pattern would take hours over this."""
    text = "-" + "1" * 1_000_000 + "x"
    assert guarded(text) == "'" + text
    assert guarded("-1,234.5e3") == "-1,234.5e3"
