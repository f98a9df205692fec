"""A score card for the terminal, as CSV and as JSON."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aspectkit.features.tables._writers import table_writer
from aspectkit.support._storage import write_json

_LABEL_COLUMNS, _LABELS_SHOWN = ["label", "precision", "recall", "f1", "support"], 30


def main_score(card: dict[str, Any]) -> float:
    """Micro-F1 for label sets, and the mean macro-F1 for aspects, which have no other."""
    return card["micro_f1" if "micro_f1" in card else "macro_f1"]


def headline(card: dict[str, Any]) -> str:
    low, high = card["interval"]
    if "labels" in card:
        first = f", P@1 {card['p@1']:.4f}" if "p@1" in card else ""
        return f"micro-F1 {card['micro_f1']:.4f} (95% interval {low:.3f} to {high:.3f}, {card['rows']:,} rows){first}"
    return f"mean macro-F1 {card['macro_f1']:.4f} (95% interval {low:.3f} to {high:.3f}, {card['rows']:,} reviews)"


def _rows(card: dict[str, Any]) -> list[list[Any]]:
    if "labels" in card:
        return [[label, *entry.values()] for label, entry in card["labels"].items()]
    return [
        [aspect, entry["macro_f1"], name, *cell.values(), *counts]
        for aspect, entry in card["aspects"].items()
        for (name, cell), counts in zip(entry["classes"].items(), entry["confusion"], strict=True)
    ]


def _print_table(headers: list[str], rows: list[list[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, header in enumerate(headers):
        table.add_column(Text(header), justify="right" if position else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text("-" if c is None else f"{c:.3f}" if isinstance(c, float) else str(c)) for c in row))
    Console(width=240).print(table)


def _print_label_card(card: dict[str, Any]) -> None:
    _print_table(_LABEL_COLUMNS, sorted(_rows(card), key=lambda row: -row[-1])[:_LABELS_SHOWN])
    measures = [f"micro_{name}" for name in _LABEL_COLUMNS[1:4]]
    rows = [[mean, *(card[f"{mean}_{name}"] for name in _LABEL_COLUMNS[1:4])] for mean in ("micro", "macro")]
    for key, title in (("by_level", "micro, level {}"), ("by_count", "micro, rows of {} label(s)")):
        rows += [[title.format(part), *map(entry.get, measures)] for part, entry in card[key].items()]
    _print_table([f"all {len(card['labels']):,} labels", *_LABEL_COLUMNS[1:4]], rows)
    if ranks := [f"{key.upper().replace('NDCG', 'nDCG')} {value:.4f}" for key, value in card.items() if "@" in key]:
        print(", ".join(ranks))
    print(f"Hamming loss {card['hamming_loss']:.4g}, exact match {card['exact_match']:.4f}")


def print_card(card: dict[str, Any]) -> None:
    """For aspects, each line is a gold class, and the last columns count what it was predicted as."""
    if "labels" in card:
        _print_label_card(card)
        return
    headers = ["aspect", "macro-F1", "class", "P", "R", "F1", "support", *(f"as {name}" for name in card["classes"])]
    _print_table(
        headers, [["", "", *row[2:]] if n % len(card["classes"]) else row for n, row in enumerate(_rows(card))]
    )


def write_card_csv(card: dict[str, Any], path: Path) -> None:
    columns = _LABEL_COLUMNS
    if "aspects" in card:
        columns = ["aspect", "macro_f1", "class", *columns[1:], *(f"predicted_{name}" for name in card["classes"])]
    with table_writer(path, columns) as write:
        for row in _rows(card):
            write([round(cell, 6) if isinstance(cell, float) else cell for cell in row])


def write_card(card: dict[str, Any], folder: Path, name: str) -> None:
    write_json(folder / f"{name}.json", card)
    write_card_csv(card, folder / f"{name}.csv")


def print_cross_validation(diagnostics: dict[str, Any]) -> None:
    if len(diagnostics["members"]) > 1:
        for name, member in diagnostics["members"].items():
            print(f"{name}: {main_score(member):.4f} alone, weight {member['weight']:.2f}")
    print(f"Held-out rows: {headline(diagnostics['score'])}", flush=True)
    if "calibration_error" in diagnostics:
        before, after = diagnostics["calibration_error_before"], diagnostics["calibration_error"]
        print(f"Calibration error: {after:.4f} ({before:.4f} before calibration)", flush=True)
