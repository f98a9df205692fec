"""The leaderboard in the terminal and as a page."""

import json
import textwrap
from pathlib import Path
from typing import Any

from aspectkit.pipeline.report._page import Wording, write_page
from aspectkit.pipeline.report._terminal import print_table

_SETTINGS_WIDTH = 50  # characters in the terminal
_COLUMNS = ["run", "held-out", "behind the leader", "validation", "minutes", "preset and settings that differ"]


def _name(run: dict[str, Any]) -> str:
    """Its folder. The latest run's is not named after it."""
    return run["folder"] if run["name"] in (None, Path(run["folder"]).name) else f"{run['folder']} ({run['name']})"


def _cells(run: dict[str, Any]) -> list[str]:
    held_out, validation = ("-" if run[key] is None else f"{run[key]:.4f}" for key in ("held_out", "validation"))
    distance = "-"
    if behind := run["behind"]:
        low, high = behind["interval"]
        distance = f"{behind['difference']:.4f} ({low:+.4f} to {high:+.4f}), {'clear' if low > 0 else 'may be luck'}"
    values = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in run["settings"].items()}
    values |= {key: f"{value:.3g}" for key, value in run["settings"].items() if isinstance(value, float)}
    settings = " ".join([run["preset"], *(f"{key}={value}" for key, value in values.items())])
    minutes = "-" if run["minutes"] is None else f"{run['minutes']:.1f}"
    return [_name(run), held_out + " (folds)" * (run["measures"] == "folds"), distance, validation, minutes, settings]


def _tables(board: dict[str, Any]) -> list[dict[str, Any]]:
    titles = [
        f"{'On other rows or folds: ' if number else ''}{group['measure']} on {group['rows']:,} held-out rows"
        for number, group in enumerate(board["groups"])
    ]
    groups = [(title, group["runs"]) for title, group in zip(titles, board["groups"], strict=True)]
    groups.append(("Without a held-out score to trust", board["unscored"]))
    return [{"title": title, "runs": runs, "cells": list(map(_cells, runs))} for title, runs in groups if runs]


def print_leaderboard(board: dict[str, Any]) -> None:
    for table in _tables(board):
        print(table["title"])
        rows = [[*cells, textwrap.fill(settings, _SETTINGS_WIDTH)] for *cells, settings in table["cells"]]
        print_table(_COLUMNS, rows, left=(0, len(_COLUMNS) - 1))
    for study in board["studies"]:
        print(f"{study['folder']}, study {study['name']}, {study['trials']} trials:", *study["verdict"], sep="\n  ")


def write_leaderboard(board: dict[str, Any], out: Path) -> None:
    values = {"columns": _COLUMNS, "tables": _tables(board), "studies": board["studies"]}
    write_page("leaderboard.html", out, Wording("model", "en"), **values)
