"""The options for reading labelled tables, and the result of reading them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aspectkit.features.corpora._candidates import LABELLED_BY
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.tables._table import Table


@dataclass(frozen=True)
class Layout:
    """What the user said about their tables. The rest is inferred."""

    text_column: str | None = None
    id_column: str | None = None
    aspects: Sequence[str] | None = None
    classes: Mapping[str, str] | None = None
    blank: str = "absent"
    labels: Sequence[str] | None = None
    prefer: str = "aspects"
    separator: str | None = None
    depth: int | None = None


@dataclass(frozen=True)
class Reading:
    """One corpus for each table, and an account of the choices made, for the user to check."""

    corpora: list[Corpus[Any]]
    text_column: str
    account: list[str]


def model_labelled(table: Table) -> list[str]:
    """A line for the account, if the table says that a model labelled some of its rows."""
    column = table.find(LABELLED_BY)
    if column is None:
        return []
    _, (labellers,) = table.read([column])
    models = [labeller for labeller in labellers if labeller.strip().lower().startswith("model")]
    if not models:
        return []
    names = ", ".join(sorted(set(models))[:3])
    return [f"{table.source}: {len(models):,} of {len(labellers):,} rows are model-labelled ({names})"]
