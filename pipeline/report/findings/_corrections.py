"""Reviews that a person has taken out of a problem, as the page saves them beside its corrected labels."""

from collections.abc import Sequence

from aspectkit.features.tables._table import Table, as_text
from aspectkit.pipeline.report.findings._checking import text_key
from aspectkit.pipeline.report.findings._export import Export
from aspectkit.pipeline.report.findings._topics import Exclusions

NOT_PROBLEM = "not_problem"  # a column with one problem's name a line


def read_exclusions(tables: Sequence[Table], export: Export) -> Exclusions:
    """Rows are matched by their text, which the page writes in the first column."""
    names: dict[str, list[str]] = {}
    for table in tables:
        if (column := table.find(NOT_PROBLEM)) is not None:
            for _, cells in table.rows():
                names.setdefault(text_key(as_text(cells[0])), []).extend(
                    as_text(cells[column]).lstrip("'").splitlines()
                )
    keys = map(text_key, export.texts if names else ())
    return {review: names[key] for review, key in enumerate(keys) if names.get(key)}
