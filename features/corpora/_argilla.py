"""Argilla's flat export, whose `QUESTION.responses` become a column for each question."""

from collections.abc import Iterator
from typing import Any

from aspectkit.features.tables._table import Row, Table, written_value

_RESPONSES = ".responses"


def argilla_table(table: Table) -> Table:
    """The table itself, unless it is such an export. A model's suggestions are no labels, and are left out."""
    questions = [name.removesuffix(_RESPONSES) for name in table.columns if name.endswith(_RESPONSES)]
    kept = [index for index, name in enumerate(table.columns) if name.split(".")[0] not in (*questions, "status")]

    def answer(cells: list[Any], question: str) -> Any:
        """The commonest of the labellers' answers that were not discarded, or None."""
        answers = written_value(cells[table.index(question + _RESPONSES)])
        column = table.find(f"{question}{_RESPONSES}.status")
        states = [] if column is None else written_value(cells[column]) or []
        if not isinstance(answers, list):
            return answers
        given = [given for user, given in enumerate(answers) if "discarded" not in states[user : user + 1]]
        return max(given, key=given.count, default=None)

    def rows() -> Iterator[Row]:
        for number, cells in table.rows():
            yield number, [*(cells[index] for index in kept), *(answer(cells, question) for question in questions)]

    return Table(table.source, (*(table.columns[index] for index in kept), *questions), rows) if questions else table
