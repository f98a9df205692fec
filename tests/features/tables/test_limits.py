"""Past each stated limit comes a quick refusal, under a cap on memory and time."""

import gzip
import os
import resource
import subprocess
import zipfile

import pytest
import xlsxwriter
from support import COMMAND, write_csv

MEMORY, SECONDS = 2**30, 60


def long_review(path):
    write_csv(path, [["text", "taste"], ["好" * 100_001, 1]])


def many_columns(path):
    write_csv(path, [["text", *(f"c{n}" for n in range(5000))], ["好", *[1] * 5000]])


def many_aspects(path):
    write_csv(path, [["text", *(f"c{n}" for n in range(501))], ["好", *["好评"] * 501]])


def many_classes(path):
    write_csv(path, [["text", "taste"], *([f"第{n}次", f"class {n}"] for n in range(30))])


def one_endless_line(path):
    path.write_bytes(gzip.compress(b"a" * 2**24) * 200)


def workbook_of_gigabytes(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<worksheet/>")
        archive.getinfo("xl/worksheets/sheet1.xml").file_size = 3 * 2**30


def stray_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for cell, value in {"A1": "text", "B1": "taste", "A2": "好", "B2": 1, "XFD1000000": "x"}.items():
            sheet.write(cell, value)


@pytest.mark.parametrize(
    ("make", "name", "flags", "message"),
    [
        (long_review, "a.csv", [], "row 2: the review has 100,001 characters"),
        (many_columns, "a.csv", [], "the limit is 5,000"),
        (many_aspects, "a.csv", [], "1 to 500 aspects"),
        (many_classes, "a.csv", ["--aspects", "taste"], "1 to 20"),
        (one_endless_line, "a.csv.gz", [], "line 1: longer than the limit"),
        (workbook_of_gigabytes, "a.xlsx", [], "unpacks to over 2 GB"),
        (stray_cell, "a.xlsx", [], "column XFD and row 1,000,000"),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, make, name, flags, message):
    make(tmp_path / name)
    result = subprocess.run(
        [*COMMAND, "train", tmp_path / name, "--out", tmp_path / "m", *flags],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        timeout=SECONDS,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2, result.stderr
    assert message in result.stderr
