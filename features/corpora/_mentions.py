"""Tables of sentences with their mentions, as a row for each mention."""

from collections.abc import Iterator
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.tables._table import Row, Table

_OWN_COLUMNS = ("text", "start", "end", "labels", "ranked")


def _marked(tokens: Any, mention: Any, place: str) -> str:
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise InputError(f"{place}: `tokens` must be a list of words.")
    start, end = (mention.get(key) if isinstance(mention, dict) else None for key in ("start", "end"))
    if not (isinstance(start, int) and isinstance(end, int) and 0 <= start < end <= len(tokens)):
        raise InputError(
            f"{place}: a mention runs from {start!r} to {end!r}, in {len(tokens)} tokens. "
            "It needs `start` and `end`, counted from 0, the end exclusive."
        )
    # A sentence's own brackets become round ones, so that only the marks are square.
    words = [token.replace("[", "(").replace("]", ")") for token in tokens]
    return " ".join([*words[:start], f"[[{' '.join(words[start:end]) or ' '}]]", *words[end:]])


def mention_table(table: Table) -> Table:
    """A row for each mention, if the table has a row for each sentence, with `tokens` and `mentions`."""
    tokens = table.find("tokens")
    mentions = table.find("mentions")
    first = next(table.rows(), None)
    if tokens is None or mentions is None or first is None or not isinstance(first[1][mentions], list):
        return table
    dropped = {tokens, mentions, *map(table.find, _OWN_COLUMNS)}
    kept = [index for index in range(len(table.columns)) if index not in dropped]

    def each() -> Iterator[tuple[int, list[Any], str, dict[str, Any]]]:
        for number, cells in table.rows():
            if not isinstance(cells[mentions], list):
                raise InputError(f"{table.source}, row {number}: `mentions` must be a list.")
            for mention in cells[mentions]:
                yield number, cells, _marked(cells[tokens], mention, f"{table.source}, row {number}"), mention

    own = [name for name in _OWN_COLUMNS[1:] if any(name in mention for *_, mention in each())]

    def rows() -> Iterator[Row]:
        for number, cells, text, mention in each():
            yield number, [*(cells[index] for index in kept), text, *map(mention.get, own)]

    return Table(table.source, (*(table.columns[index] for index in kept), "text", *own), rows)
