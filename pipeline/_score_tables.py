"""A score card for the terminal, as CSV and as JSON."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aspectkit.features._storage import write_json
from aspectkit.features._writers import table_writer


def headline(card: dict[str, Any]) -> str:
    low, high = card["interval"]
    return f"mean macro-F1 {card['macro_f1']:.4f} (95% interval {low:.3f} to {high:.3f}, {card['rows']:,} reviews)"


def _rows(card: dict[str, Any]) -> list[list[Any]]:
    return [
        [aspect, entry["macro_f1"], name, *cell.values(), *counts]
        for aspect, entry in card["aspects"].items()
        for (name, cell), counts in zip(entry["classes"].items(), entry["confusion"], strict=True)
    ]


def print_card(card: dict[str, Any]) -> None:
    """Each line is a gold class; the last columns count what it was predicted as."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    headers = ["aspect", "macro-F1", "class", "P", "R", "F1", "support", *(f"as {name}" for name in card["classes"])]
    for header in headers:
        table.add_column(Text(header), justify="left" if header == "aspect" else "right", no_wrap=True)
    for number, row in enumerate(_rows(card)):
        cells = ["-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        table.add_row(*map(Text, ["", "", *cells[2:]] if number % len(card["classes"]) else cells))
    Console(width=240).print(table)


def write_card_csv(card: dict[str, Any], path: Path) -> None:
    columns = ["aspect", "macro_f1", "class", "precision", "recall", "f1", "support"]
    with table_writer(path, [*columns, *(f"predicted_{name}" for name in card["classes"])]) as write:
        for row in _rows(card):
            write([round(cell, 6) if isinstance(cell, float) else cell for cell in row])


def write_card(card: dict[str, Any], folder: Path, name: str) -> None:
    write_json(folder / f"{name}.json", card)
    write_card_csv(card, folder / f"{name}.csv")


def print_cross_validation(diagnostics: dict[str, Any]) -> None:
    if len(diagnostics["members"]) > 1:
        for name, member in diagnostics["members"].items():
            print(f"{name}: {member['macro_f1']:.4f} alone, weight {member['weight']:.2f}")
    print(f"Held-out rows: {headline(diagnostics['score'])}")
    before, after = diagnostics["calibration_error_before"], diagnostics["calibration_error"]
    print(f"Calibration error: {after:.4f} ({before:.4f} before calibration)", flush=True)
