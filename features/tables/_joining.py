"""Reviews that are spread over several columns, such as a title and a text, or what was liked and what was not."""

import re

from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._table import Row, Table

JOINER = " + "


def text_parts(table: Table, text: str) -> list[str]:
    """The columns that `text` names, with commas or a joined column's plus signs between. A whole name comes first."""
    if table.find(text) is not None:
        return [text]
    parts = text.split(JOINER) if JOINER in text else re.split("[,，]", text)
    return [part.strip() for part in parts if part.strip()] or [text]


def is_joined(table: Table, name: str) -> bool:
    """Whether it is the name of a column that joins others of this table."""
    return JOINER in name and all(table.find(part) is not None for part in name.split(JOINER))


def with_joined_text(table: Table, text: str | None) -> Table:
    """With one more column if `text` names several that the table has, such as `title + body`.

    A model remembers that name, and so joins the same columns of the next file. Predictions keep the column, since
    their evidence is counted in its characters.
    """
    found = [table.find(part) for part in text_parts(table, text)] if text else []
    indices = [index for index in found if index is not None]
    name = JOINER.join(table.columns[index] for index in indices)
    if len(found) < 2 or None in found or table.find(name) is not None:
        return table

    def joined(row: Row) -> list[str]:
        return ["\n".join(filter(None, (review_text(row[1][index]).strip() for index in indices)))]

    return table.reshaped((), [name], joined)
