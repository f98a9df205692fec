"""The one way in for files: CSV, workbooks, JSON, MAMS XML, plain lines and line-aligned pairs, each to a `Table`."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._columns import is_text_name
from aspectkit.features.tables._decoding import find_encoding, open_bytes, open_text
from aspectkit.features.tables._delimited import delimited_table
from aspectkit.features.tables._table import Row, Table, table_of
from aspectkit.features.tables._workbook import workbook_table

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".json", ".xml", *WORKBOOKS)
_AAPD = re.compile(r"(?:text|label)_([^.]+(?:\.gz)?)")
_SOURCE_AND_TARGET = re.compile(r"(.+)\.(?:src|tgt)(\.gz)?")


def kind_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def open_table(path: Path, sheet: str | None = None, encoding: str | None = None) -> Table:
    kind = kind_of(path)
    with open_bytes(path), path.open("rb") as file:
        if file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return workbook_table(path, sheet)
    if kind == ".xml":
        return _mams(path)
    encoding = find_encoding(path, encoding)
    if kind in (".jsonl", ".ndjson", ".json"):
        return _json(path, encoding)
    if pair := _aligned_pair(path):
        return _aligned_lines(pair[0], pair[1], encoding if path == pair[0] else None)
    if kind == ".txt" or kind == ".src" or _AAPD.fullmatch(path.name):
        with open_text(path, encoding) as text:
            top = [text.readline(10_000).strip() for _ in range(5)]
        headed = any(is_text_name(cell.strip('"')) for line in top for mark in "\t,;" for cell in line.split(mark))
        if not headed and not all("\t" in line for line in top[:2]):
            return _lines(path, encoding)
    return delimited_table(path, encoding)


def _lines(path: Path, encoding: str) -> Table:
    def rows() -> Iterator[Row]:
        with open_text(path, encoding, newline="\n") as file:
            for number, line in enumerate(file, 1):
                yield number, [line.rstrip("\r\n")]

    return Table(str(path), ("text",), rows)


def _aligned_pair(path: Path) -> list[Path]:
    """A file of texts and one of their labels, named as in AAPD, if `path` is either of such a pair."""
    for pattern, names in ((_AAPD, (r"text_\1", r"label_\1")), (_SOURCE_AND_TARGET, (r"\1.src\2", r"\1.tgt\2"))):
        if (match := pattern.fullmatch(path.name)) and all(path.with_name(match.expand(n)).is_file() for n in names):
            return [path.with_name(match.expand(name)) for name in names]
    return []


def _aligned_lines(texts: Path, labels: Path, encoding: str | None) -> Table:
    sides = [_lines(path, find_encoding(path, encoding if path == texts else None)) for path in (texts, labels)]
    counts = [max((number for number, (line,) in side.rows() if line.strip()), default=0) for side in sides]
    if counts[1] > counts[0] or counts[0] > sum(1 for _ in sides[1].rows()):
        raise InputError(
            f"{texts}: {counts[0]:,} lines, but {labels.name} has {counts[1]:,}. Each text needs its line."
        )

    def rows() -> Iterator[Row]:
        for number, (_, (text,)), (_, (names,)) in zip(
            range(1, counts[0] + 1), *(s.rows() for s in sides), strict=False
        ):
            yield number, [text, names.split()]

    return Table(str(texts), ("text", "labels"), rows)


def _json(path: Path, encoding: str) -> Table:
    with open_text(path, encoding) as file:
        is_array = file.read(4096).lstrip().startswith("[") and kind_of(path) == ".json"

    def parse(text: str, line: int) -> Any:
        try:
            value = json.loads(text)
            if "\\ud" in text.lower():
                json.dumps(value, ensure_ascii=False).encode()  # half an emoji could not be written again
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise InputError(f"{path}, line {line}: not valid JSON ({getattr(error, 'msg', error)}).") from None
        return value

    def objects() -> Iterator[tuple[int, Any]]:
        with open_text(path, encoding) as file:
            if is_array:
                yield from enumerate(parse(file.read(), 1), 1)
            else:
                yield from (
                    (number, parse(line.strip(), number)) for number, line in enumerate(file, 1) if line.strip()
                )

    return _keyed_table(str(path), objects)


def _keyed_table(source: str, objects: Callable[[], Iterator[tuple[int, Any]]]) -> Table:
    columns: dict[str, None] = {}
    for number, entry in objects():
        if not isinstance(entry, dict):
            raise InputError(f'{source}, row {number}: expected an object, such as {{"text": "..."}}.')
        columns.update(dict.fromkeys(entry))
    if not columns:
        raise InputError(f"{source}: the file is empty.")
    return Table(source, tuple(columns), lambda: ((n, [entry.get(key) for key in columns]) for n, entry in objects()))


def _mams(path: Path) -> Table:
    """The SemEval-2014 layout: `<sentence>`, with `<text>` and `<aspectCategory category polarity>`."""
    from defusedxml import ElementTree

    try:
        with open_bytes(path) as file:
            sentences = list(ElementTree.parse(file).iter("sentence"))
    except (ElementTree.ParseError, ValueError, OSError, EOFError) as error:
        raise InputError(f"{path}: not readable XML ({error}).") from None
    if not sentences:
        raise InputError(f"{path}: there is no <sentence> element.")
    labels: list[dict[str, str]] = []
    for number, sentence in enumerate(sentences, 1):
        labels.append({})
        for entry in sentence.iter("aspectCategory"):
            category, polarity = entry.get("category"), entry.get("polarity")
            if not category or not polarity:
                raise InputError(f"{path}, sentence {number}: an aspectCategory lacks its category or its polarity.")
            if labels[-1].setdefault(category, polarity) != polarity:
                raise InputError(f"{path}, sentence {number}: {category} is given two polarities.")
    aspects = sorted({category for found in labels for category in found})
    rows = [[s.findtext("text", ""), *map(found.get, aspects)] for s, found in zip(sentences, labels, strict=True)]
    return table_of(str(path), ["text", *aspects], rows, sparse=True)
