"""A table reads back the same in whatever form it was saved."""

import csv
import gzip
import html
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkit.features.tables._columns import text_column
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._table import as_text

HEADER = ["id", "shop", "review"]
WORDS = [
    "面条很好吃",
    "服务员",
    "，",
    "soup",
    " cold",
    ",",
    ";",
    '"',
    "'",
    "<b>",
    "&amp;",
    "😋",
    "007",
    "NA",
    "|",
    "\\",
]
TEXTS = st.lists(st.lists(st.sampled_from(WORDS), max_size=6).map("".join).map(str.strip), min_size=1, max_size=6)


def records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def delimited(rows, title=(), **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([*title, HEADER, *rows])
    return file.getvalue()


def page(rows):
    lines = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in [HEADER, *rows])
    return "<table><tr>" + "</tr>\n<tr>".join(lines) + "</tr></table>"


def xml(rows):
    lines = ("".join(f"<{key}>{html.escape(cell)}</{key}>" for key, cell in row.items()) for row in records(rows))
    return "<rows><row>" + "</row>\n<row>".join(lines) + "</row></rows>"


FORMS = {
    "semicolons.csv": lambda rows: delimited(rows, delimiter=";"),
    "returns.csv": lambda rows: delimited(rows, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "titled.csv": lambda rows: delimited(rows, title=[["March export"], []]),
    "joined.csv": lambda rows: delimited(rows[:1]) + "\ufeff" + delimited(rows[1:]),
    "quoted.txt": lambda rows: delimited(rows, delimiter="\t"),
    "lines.jsonl": lambda rows: "\n".join(json.dumps(record, ensure_ascii=False) for record in records(rows)),
    "wrapped.json": lambda rows: json.dumps({"page": 1, "result": {"reviews": records(rows)}}, indent=1),
    "split.json": lambda rows: json.dumps({"columns": HEADER, "data": rows}),
    "page.xls": page,
    "records.xml": xml,
}


@pytest.mark.parametrize("name", FORMS)
@settings(max_examples=30)
@given(texts=TEXTS, encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]), packed=st.booleans())
def test_every_form_reads_back_the_same(tmp_path_factory, name, texts, encoding, packed):
    rows = [[f"r{number}", "一号店", text] for number, text in enumerate(texts)]
    content = FORMS[name](rows).encode(encoding)
    path = tmp_path_factory.getbasetemp() / (name + ".gz" * packed)
    path.write_bytes(gzip.compress(content) if packed else content)
    table = open_table(path)
    assert list(table.columns) == HEADER
    assert [list(map(as_text, cells)) for _, cells in table.rows()] == rows
    assert text_column(table) == 2
