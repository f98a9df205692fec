"""Argilla's flat export, whose `QUESTION.responses` become a column for each question."""

from typing import Any

from aspectkit.features.tables._table import Table, written_value

_RESPONSES = ".responses"


def argilla_table(table: Table) -> Table:
    """The table itself, unless it is such an export. A model's suggestions are no labels, and are left out."""
    questions = [name.removesuffix(_RESPONSES) for name in table.columns if name.endswith(_RESPONSES)]
    if not questions:
        return table
    dropped = [index for index, name in enumerate(table.columns) if name.split(".")[0] in (*questions, "status")]

    def answer(cells: list[Any], question: str) -> Any:
        """The commonest of the labellers' answers that were not discarded, or None."""
        answers = written_value(cells[table.index(question + _RESPONSES)])
        column = table.find(f"{question}{_RESPONSES}.status")
        states = [] if column is None else written_value(cells[column]) or []
        if not isinstance(answers, list):
            return answers
        given = [given for user, given in enumerate(answers) if "discarded" not in states[user : user + 1]]
        return max(given, key=given.count, default=None)

    return table.reshaped(dropped, questions, lambda row: [answer(row[1], name) for name in questions])
