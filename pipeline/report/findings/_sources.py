"""One table from an analysis's files, with each review's title joined to its text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from aspectkit.features.corpora._mentions import mention_table
from aspectkit.features.tables._columns import text_column
from aspectkit.features.tables._dates import date_columns
from aspectkit.features.tables._joining import JOINER, with_joined_text
from aspectkit.features.tables._names import SOURCE_FILE, name_words
from aspectkit.features.tables._ratings import rating_column
from aspectkit.features.tables._table import Row, Table, as_text, fold_name
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note

_TITLE = re.compile(
    r"(reviews?_|comment_)?(title|headline|summary|subject)(_label)?|(评论|评价)?(标题|標題)"
    r"|t[ií]tulo|titre|titel|titolo|заголовок|タイトル|제목"
)


def _roles(table: Table, text_name: str | None) -> list[int | None]:
    """The columns of the text, the date and the stars."""
    text = text_column(table, text_name)
    return [text, next((column for column in date_columns(table) if column != text), None), rating_column(table)]


def _stacked(tables: Sequence[Table], text_name: str | None) -> Table:
    """Columns are matched by their role or else their name. A review that an earlier file holds is left out."""
    roles = [_roles(table, text_name) for table in tables]
    headings: dict[int | str, str] = {}
    keys = []
    for table, own in zip(tables, roles, strict=True):
        known = {fold_name(name): key for key, name in headings.items()}
        keys.append(
            [
                own.index(c) if c in own else known.get(fold_name(name), fold_name(name))
                for c, name in enumerate(table.columns)
            ]
        )
        for key, name in zip(keys[-1], table.columns, strict=True):
            headings.setdefault(key, name if fold_name(name) not in known else f"{name} {len(headings)}")
    headings[SOURCE_FILE] = SOURCE_FILE

    def rows() -> Iterator[Row]:
        earlier: Counter[int] = Counter()
        for table, own, own_keys in zip(tables, roles, keys, strict=True):
            seen: Counter[int] = Counter()
            for number, cells in table.rows():
                review = hash(tuple("" if column is None else as_text(cells[column]).strip() for column in own))
                seen[review] += 1
                if seen[review] > earlier[review]:
                    named = dict(zip(own_keys, cells, strict=True)) | {SOURCE_FILE: Path(table.source).name}
                    yield number, list(map(named.get, headings))
            earlier |= seen

    stacked = Table(JOINER.join(Path(table.source).name for table in tables), tuple(headings.values()), rows)
    if shared := sum(1 for table in tables for _ in table.rows()) - sum(1 for _ in rows()):
        note(f"{shared:,} rows are also in an earlier file, and count once.")
    return stacked


def open_export(paths: Sequence[Path], settings: Data) -> tuple[Table, int]:
    """With the column of the text. A title that many reviews share, such as the product's, is not theirs."""
    tables = [mention_table(open_file(path, settings)) for path in paths]
    table = tables[0] if len(tables) == 1 else _stacked(tables, settings.text_column)
    text = text_column(table, settings.text_column)
    for column, name in enumerate(() if settings.text_column or JOINER in table.columns[text] else table.columns):
        titles = list(filter(None, table.sample[column]))
        if column != text and _TITLE.fullmatch(name_words(name)) and len(set(titles)) > len(titles) / 3:
            joined = JOINER.join([name, table.columns[text]])
            table = with_joined_text(table, joined)
            return table, table.index(joined)
    return table, text
