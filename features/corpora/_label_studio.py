"""Label Studio's full JSON, whose `annotations` become a column for each question that the labellers answered."""

from typing import Any

from aspectkit.features.corpora._label_words import fold_label, is_absent, is_polarity
from aspectkit.features.tables._table import Row, Table, as_text

Answers = dict[str, list[Any]]  # for each question, what was chosen


def _objects(cell: Any) -> list[dict[str, Any]]:
    return [entry for entry in cell if isinstance(entry, dict)] if isinstance(cell, list) else []


def _answers(cell: Any) -> Answers | None:
    """Those of the annotation that is marked as the ground truth, or else of the last. None if there is none."""
    finished = [entry for entry in _objects(cell) if "result" in entry and not entry.get("was_cancelled")]
    if not finished:
        return None
    trusted = [entry for entry in finished if entry.get("ground_truth")] or finished
    regions: dict[str, list[tuple[str, list[Any]]]] = {}
    for position, result in enumerate(_objects(trusted[-1]["result"])):
        value = result.get("value")
        chosen = value.get("choices", value.get("labels")) if isinstance(value, dict) else None
        if isinstance(chosen, list):
            region = as_text(result.get("id", position))
            regions.setdefault(region, []).append((as_text(result.get("from_name")) or "labels", chosen))
    answers: Answers = {}
    for questions in regions.values():
        if len(questions) > 1:  # a marked span with its own polarity
            opinion = {question: chosen[0] for question, chosen in questions if chosen}
            answers.setdefault("opinions", []).append(opinion)
        else:
            question, chosen = questions[0]
            answers.setdefault(question, []).extend(chosen)
    return answers


def _is_one_verdict(chosen: list[Any]) -> bool:
    labels = [fold_label(as_text(label)) for label in chosen]
    return len(labels) <= 1 and all(is_polarity(label) or is_absent(label) for label in labels)


def label_studio_table(table: Table) -> Table:
    """The table itself, unless it is such an export. A question whose answer is always one verdict is an aspect."""
    column = table.find("annotations")
    if column is None:
        return table
    answers = {number: _answers(cells[column]) for number, cells in table.rows()}
    single: dict[str, bool] = {}
    for given in answers.values():
        for question, chosen in (given or {}).items():
            single[question] = single.get(question, True) and _is_one_verdict(chosen)
    if not single:
        return table
    # Label Studio's own lists, such as `drafts` and `predictions`, are no labels.
    replaced = {column, *map(table.find, (*single, "drafts", "predictions", "meta", "comment_authors"))}

    def answered(row: Row) -> list[Any]:
        given = answers[row[0]]
        return [None if given is None else _cell(given.get(name, []), single[name]) for name in single]

    return table.reshaped(replaced, list(single), answered)


def _cell(chosen: list[Any], is_single: bool) -> Any:
    """An unanswered question of a finished task is "none", so that it differs from a task that nobody has done."""
    if not is_single:
        return chosen
    return chosen[0] if chosen else "none"
