"""A score card for the terminal, and as CSV."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aspectkit.features.tables._writers import table_writer
from aspectkit.pipeline.tasks._choice import card_of

_UNCHECKED = (
    "No true label has checked this model, so its accuracy is unknown. To check it, label the rows that "
    "`aspectkit suggest --random` hands out, and give them to `evaluate`, `report --checked` or `train`."
)
# By what the held-out score measures.
_HELD_OUT = {
    "model": "Held-out rows",
    "folds": "The folds that taught this model, on held-out rows",
    "agreement": "Agreement with a model's labels, on held-out rows",
}


def print_table(headers: list[str], rows: list[list[Any]], left: Collection[int] = (0,)) -> None:
    """The `left` columns hold words, and the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="left" if position in left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(Text("-" if c is None else f"{c:.3f}" if isinstance(c, float) else str(c)) for c in row))
    Console(width=240).print(table)


def headline(card: dict[str, Any]) -> str:
    return card_of(card).headline()


def print_card(card: dict[str, Any]) -> None:
    for part in card_of(card).for_terminal():
        if isinstance(part, str):
            print(part)
        else:
            print_table(*part)


def write_card_csv(card: dict[str, Any], path: Path) -> None:
    columns, rows = card_of(card).for_file()
    with table_writer(path, columns) as write:
        for row in rows:
            write([round(cell, 6) if isinstance(cell, float) else cell for cell in row])


def print_cross_validation(diagnostics: dict[str, Any]) -> None:
    if not diagnostics.get("checked", True):
        print(_UNCHECKED, flush=True)
    if (measures := diagnostics.get("measures", "model")) == "nothing":
        return
    if len(diagnostics["members"]) > 1:
        for name, member in diagnostics["members"].items():
            print(f"{name}: {member[card_of(diagnostics['score']).key]:.4f} alone, weight {member['weight']:.2f}")
    print(f"{_HELD_OUT[measures]}: {headline(diagnostics['score'])}", flush=True)
    if "calibration_error" in diagnostics:
        before, after = diagnostics["calibration_error_before"], diagnostics["calibration_error"]
        print(f"Calibration error: {after:.4f} ({before:.4f} before calibration)", flush=True)
