"""The rows that repeat an earlier review, as where two exports overlap or a scraper has read a page twice."""

import re
from collections.abc import Sequence

from aspectkit.features.tables._columns import id_column
from aspectkit.features.tables._names import SOURCE_FILE, name_words
from aspectkit.features.tables._people import user_column
from aspectkit.features.tables._table import Table, as_text

# Columns that tell of the export, and so differ between a row and its copy.
_OF_THE_EXPORT = re.compile(
    rf"|unnamed.*|index|idx|row|no|序号|{SOURCE_FILE}|(.*_)?(page|url|position|scrap|crawl|fetch|export).*|.*(采集|爬取|抓取|页码).*"
)
_SHORTEST_BLOCK = 3  # different texts in a row
_UNIQUE_BYTES = 60  # two people do not write so much alike, at one time and with one rating


def find_copies(table: Table, texts: Sequence[str], time: int | None) -> set[int]:
    """By their positions. `texts` has each row's review, and `time` is the column that says when it was written."""
    review_id = id_column(table)
    user = user_column(table)
    compared = [index for index, name in enumerate(table.columns) if not _OF_THE_EXPORT.fullmatch(name_words(name))]
    copies = set()
    seen: set[int] = set()
    first_rows: dict[int, int] = {}
    originals = []  # for each row, the first that is just like it
    for position, ((_, row), text) in enumerate(zip(table.rows(), texts, strict=True)):
        named, writer, written = ("" if index is None else as_text(row[index]) for index in (review_id, user, time))
        marks = {hash((text.strip(), *mark)) for mark in ((named,), (writer, written)) if all(mark)}
        original = first_rows.setdefault(hash(tuple(as_text(row[index]) for index in compared)), position)
        is_unique = bool(written) and len(text.encode(errors="replace")) >= _UNIQUE_BYTES
        if not seen.isdisjoint(marks) or (is_unique and original < position):
            copies.add(position)
        seen |= marks
        originals.append(original)
    # In a file of texts alone, nothing tells a copy from the same words.
    return copies | _repeated_blocks(originals, texts) if len(compared) > 1 else copies


def _repeated_blocks(originals: Sequence[int], texts: Sequence[str]) -> set[int]:
    """The rows in each run that repeats an earlier run, row for row."""
    copies: set[int] = set()
    start = 0
    while start < len(originals):
        distance = start - originals[start]
        end = start + 1
        while distance and end < len(originals) and originals[end] == originals[end - distance]:
            end += 1
        if len(set(filter(None, texts[start:end]))) >= _SHORTEST_BLOCK:
            copies.update(range(start, end))
        start = end
    return copies
