import gzip
import json

import openpyxl
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import shared, write_csv

from aspectkit import InputError
from aspectkit.features.tables import _decoding
from aspectkit.features.tables._columns import text_column
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import as_text, table_of
from aspectkit.features.tables._writers import table_writer

ROWS = [
    ["id", "content", "taste"],
    ["007", '很好吃, "真的"\n下次还来', "1"],
    ["7", "NA", "0"],
    ["1234567890123456789", "好吃\r贵；服务员的态度不太好", "-1"],
    ["8", "", "-2"],
    ["9", "666", "-2"],
]


def read(path, **options):
    table = open_table(path, **options)
    return [list(table.columns), *([as_text(cell) for cell in cells] for _, cells in table.rows())]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "gb18030", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_encodings_and_separators(tmp_path, encoding, delimiter):
    assert read(write_csv(tmp_path / "a.csv", ROWS, encoding, delimiter=delimiter)) == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("big5", "這家餐廳的服務很好，價格也不貴"), ("gbk", "這家餐廳的服務很好"), ("cp1252", "The café wasn’t bad")],
)
def test_legacy_encodings(tmp_path, encoding, text):
    rows = [["id", "text"], ["1", text]]
    assert read(write_csv(tmp_path / "a.csv", rows, encoding)) == rows


def test_an_unquoted_carriage_return_stays_in_its_review(tmp_path):
    (tmp_path / "a.csv").write_bytes("id,content\n1,好吃\r贵\n2,一般\n".encode())
    assert read(tmp_path / "a.csv") == [["id", "content"], ["1", "好吃\r贵"], ["2", "一般"]]


@pytest.mark.parametrize("title", [[["Reviews"]], [["Export", "", ""], [], ["Made by", "me", ""]], [["sep=,"]]])
def test_titles_and_empty_rows_are_skipped(tmp_path, title):
    assert read(write_csv(tmp_path / "a.csv", [*title, ROWS[0], [], *ROWS[1:], ["", "", ""]])) == ROWS


@pytest.mark.parametrize("name", ["content", "顾客的话"])
def test_an_unnamed_index_column(tmp_path, name):
    rows = [["", name], ["0", "好吃"], ["1", "太贵"]]
    assert read(write_csv(tmp_path / "a.csv", rows)) == rows


def test_gzip_and_json(tmp_path):
    (tmp_path / "b.csv.gz").write_bytes(gzip.compress(write_csv(tmp_path / "a.csv", ROWS).read_bytes()))
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)) + "\n\n")
    (tmp_path / "a.json").write_text(json.dumps(records, indent=1))
    assert read(tmp_path / "b.csv.gz") == read(tmp_path / "a.jsonl") == read(tmp_path / "a.json") == ROWS


def test_workbooks_with_several_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this file"])
    sheet = book.create_sheet("May")
    for row in (["Title"], [], ["id", "review"], [1, "好吃"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [["id", "review"], ["1", "好吃"]]
    assert [number for number, _ in open_table(tmp_path / "a.xlsx").rows()] == [4]
    book.copy_worksheet(sheet).title = "June"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"'May' or 'June'.*--sheet"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="June")[1] == ["1", "好吃"]


def test_one_column_with_and_without_a_header(tmp_path):
    lines = ["很好吃，下次还来", "fine, but slow", "一般"]
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
    (tmp_path / "b.csv").write_text("\n".join(["text", *lines]), encoding="utf-8")
    for name in ("a.txt", "a.csv", "b.csv"):
        assert read(tmp_path / name) == [["text"], *([line] for line in lines)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.csv", b"id,content,x\n1,good,1\n2,bad\n", "row 3: 2 cells"),
        ("a.csv", b"id,content\n1,good\n2,bad, very\n", "row 3: 3 cells"),
        ("a.csv", b'id,content\n1,good\n2,"bad\n3,fine\n', "row 3: a quote"),
        ("a.csv", b"id,content,Content\n1,a,b\n", "two columns"),
        ("a.csv", "id,content\n1,这家店的菜很好吃\n2,".encode() + b"\xff\n", "line 3: not valid utf-8"),
        ("a.csv", "1,很好吃，下次还来,1\n2,不好吃，太咸,-1\n".encode(), "row 1: this looks like a review"),
        ("a.csv.gz", gzip.compress(b"id,content\n" * 50, mtime=0)[:-12], "cut short"),
        ("a.jsonl", b'{"text": "a"}\n{"text": \n', "line 2: not valid JSON"),
        ("a.xlsx", b"PK\x03\x04 and no more", "damaged"),
        ("a.xml", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "not readable XML"),
    ],
)
def test_bad_files_are_refused_by_name_and_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(_decoding, "MAX_UNPACKED_BYTES", 1000)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"line\n" * 1000))
    with pytest.raises(InputError, match="unpacks to over"):
        read(tmp_path / "a.txt.gz")


def test_the_review_column_by_name_and_by_contents():
    long, other = "这家店的菜很好吃服务也好", "感谢您的光临欢迎下次再来"
    assert text_column(table_of("t", ["评价", " Review Text "], [["好评", long]])) == 1
    assert text_column(table_of("t", ["a", "b", "c"], [["2025-01-01 10:00:00", long, "甲店"]])) == 1
    with pytest.raises(InputError, match=r"'a' or 'b'.*--text-column"):
        text_column(table_of("t", ["a", "b"], [[long, other]]))


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".jsonl", ".xlsx", ".parquet"])
@given(texts=st.lists(st.text(st.sampled_from("好a ,;\t\"\r\n='<r>/😊0"), max_size=8), min_size=1, max_size=4))
def test_what_is_written_is_read_back(tmp_path_factory, suffix, texts):
    assume(suffix != ".tsv.gz" or not any("\n" in text and "\t" in text for text in texts))  # could be unquoted rows
    path, rows = tmp_path_factory.getbasetemp() / f"trip{suffix}", [[f"r{n}", text] for n, text in enumerate(texts)]
    with table_writer(path, ["id", "text"], guard=False) as write:
        for row in rows:
            write(row)
    assert read(path) == [["id", "text"], *rows]


def test_the_real_file_agrees_with_pandas():
    path = shared("fsauor/test.csv")
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    assert read(path) == [list(frame.columns), *frame.to_numpy().tolist()]
