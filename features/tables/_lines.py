"""Files with a review on each line: plain, with labels in fastText's, OATS's or ACOS's way, or in a second file."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._decoding import TextFile, text_file
from aspectkit.features.tables._table import Row, Table, written_value

_AAPD = re.compile(r"(?:text|label)_([^.]+(?:\.gz)?)")
_SOURCE_AND_TARGET = re.compile(r"(.+)\.(?:src|tgt)(\.gz)?")
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)[ \t]?")
_TUPLES = re.compile(r"#### ?\[")
_ACOS_QUAD = re.compile(r"\t-?\d+,-?\d+ (\S+) ([012]) -?\d+,-?\d+")
_ACOS_POLARITIES = ("negative", "neutral", "positive")


def _lines(file: TextFile) -> Iterator[tuple[int, str]]:
    """A bare carriage return ends a line only in a file that has no line feeds. Elsewhere it is part of a review."""
    start = file.start.rstrip("\r\n")
    with file.open(newline="\r" if "\r" in start and "\n" not in start else "\n") as text:
        for number, line in enumerate(text, 1):
            yield number, line.strip("\r\n")


def line_table(file: TextFile) -> Table:
    return Table(str(file.path), ("text",), lambda: ((number, [line]) for number, line in _lines(file)))


def _fasttext_cells(line: str) -> list[Any]:
    labels = [label.rstrip(",") for label in _FASTTEXT_LABEL.findall(line)]
    text = _FASTTEXT_LABEL.sub("", line).strip()
    return [text.removeprefix(", "), labels]


def _tuple_cells(line: str) -> list[Any]:
    text, mark, opinions = line.rpartition("####")
    return [text, written_value(opinions.strip())] if mark else [line, None]


def _acos_cells(line: str) -> list[Any]:
    text, _, quads = line.partition("\t")
    pairs = [[category, _ACOS_POLARITIES[int(code)]] for category, code in _ACOS_QUAD.findall("\t" + quads)]
    return [text, pairs if len(pairs) == len(quads.split()) / 4 else quads]


_LABELLED_LINES: tuple[tuple[re.Pattern[str], str, Callable[[str], list[Any]]], ...] = (
    (_FASTTEXT_LABEL, "labels", _fasttext_cells),
    (_TUPLES, "opinions", _tuple_cells),
    (_ACOS_QUAD, "opinions", _acos_cells),
)


def labelled_line_table(file: TextFile) -> Table | None:
    """None unless most of the first lines carry labels in one of the known ways."""
    top = [line for _, line in islice(_lines(file), 50) if line.strip()]
    for pattern, column, cells_of in _LABELLED_LINES:
        labelled = [bool(pattern.search(line)) for line in top]
        # A first line without labels may be the header of a table whose cells hold such labels.
        if sum(labelled) > len(top) / 2 and (labelled[0] or not re.fullmatch(r"\w+([\t,;]\w+)+", top[0])):
            return Table(str(file.path), ("text", column), partial(_parsed_lines, file, cells_of))
    return None


def _parsed_lines(file: TextFile, cells_of: Callable[[str], list[Any]]) -> Iterator[Row]:
    return ((number, cells_of(line)) for number, line in _lines(file) if line.strip())


def is_aapd_name(path: Path) -> bool:
    return bool(_AAPD.fullmatch(path.name))


def _aligned_paths(path: Path) -> list[Path]:
    """A file of texts and one of their labels, named as in AAPD, if `path` is either of such a pair."""
    for pattern, names in ((_AAPD, (r"text_\1", r"label_\1")), (_SOURCE_AND_TARGET, (r"\1.src\2", r"\1.tgt\2"))):
        if match := pattern.fullmatch(path.name):
            paths = [path.with_name(match.expand(name)) for name in names]
            if all(map(Path.is_file, paths)):
                return paths
    return []


def aligned_table(file: TextFile) -> Table | None:
    """None unless the file is one of a line-aligned pair."""
    paths = _aligned_paths(file.path)
    if not paths:
        return None
    texts, labels = (file if path == file.path else text_file(path) for path in paths)
    text_count, label_count = (
        max((n for n, line in _lines(one) if line.strip()), default=0) for one in (texts, labels)
    )
    if label_count > text_count or text_count > sum(1 for _ in _lines(labels)):
        raise InputError(
            f"{texts.path}: {text_count:,} lines, but {labels.path.name} has {label_count:,}. Each text needs its line."
        )

    def rows() -> Iterator[Row]:
        for (number, text), (_, names) in zip(islice(_lines(texts), text_count), _lines(labels), strict=False):
            yield number, [text, names.split()]

    return Table(str(texts.path), ("text", "labels"), rows)
