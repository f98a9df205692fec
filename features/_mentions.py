"""Mentions to be typed. A mention travels as text, marked in its sentence: `He met [[bin Laden]] there`."""

import re
from collections.abc import Iterator
from typing import Any

from aspectkit.errors import InputError
from aspectkit.features._table import Row, Table

_MARKED = re.compile(r"(.*?)\[\[(?!\[)(.+?)\]\](.*)", re.DOTALL)
_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+(?:[-.'][^\W\u3400-\u9fff]+)*|\S")
_LINKS = frozenset({"of", "in", "for", "on", "at", "de", "and", ",", "("})
_OWN_COLUMNS = ("text", "start", "end", "labels", "ranked")


def is_marked(text: str) -> bool:
    return text.count("[[") == 1 and bool(_MARKED.fullmatch(text))


def unmarked(text: str) -> str:
    return text.replace("[[", "").replace("]]", "")


def check_marked(text: str, place: str) -> None:
    if text.strip() and not is_marked(text):
        raise InputError(f"{place}: this model types mentions. Mark one in the text, as in 'He met [[Ada]] there'.")


def has_mentions(table: Table) -> bool:
    first, columns = next(table.rows(), None), [table.find("tokens"), table.find("mentions")]
    return first is not None and all(column is not None and isinstance(first[1][column], list) for column in columns)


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
    if not has_mentions(table):
        return table
    tokens, mentions = table.index("tokens"), table.index("mentions")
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


def _shape(word: str) -> str:
    classes = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1\1", classes)


def mention_terms(text: str) -> list[str]:
    """The features of Yogatama et al. (2015) that need no parser and no word clusters."""
    if not (match := _MARKED.fullmatch(text)):
        return []
    before, mention, after = (_TOKEN.findall(part) for part in match.groups())
    words = [word.lower() for word in mention] or [""]
    # The head is the last word before any preposition: "University" in "University of Texas".
    place = next((n for n, word in enumerate(words) if n and word in _LINKS), len(words)) - 1
    head, shapes = words[place], [*map(_shape, mention)] or [""]
    left, right = ["", "", *(word.lower() for word in before)], [*(word.lower() for word in after), "", ""]
    spelt = f"^{head}$"
    return [
        f"head={head}",
        *(f"word={word}" for word in words),
        *(f"first={words[0]}", f"last={words[-1]}", f"shape={' '.join(shapes)}", f"head shape={shapes[place]}"),
        f"length={min(len(words), 5)}",
        *(f"trigram={spelt[start : start + 3]}" for start in range(len(spelt) - 2)),
        *(f"left={left[-1]}", f"right={right[0]}", f"left={left[-2]} {left[-1]}", f"right={right[0]} {right[1]}"),
        *(f"near={word}" for word in (*left[-3:], *right[:3]) if word),
        *(f"context={word}" for word in dict.fromkeys((*left, *right)) if len(word) > 3 or not word.isascii()),
    ]
