"""`aspectkit compare`: the gain of one run or file over another, on the gold rows that both answer."""

from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.pipeline.commands._evaluate import open_predictions, read_matched
from aspectkit.pipeline.commands._stored_run import OUT_OF_FOLD, WORK, Run, read_probabilities
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.report._terminal import print_table
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.tasks._bootstrap import gain_in_words
from aspectkit.pipeline.tasks._choice import require_aspects, task_of
from aspectkit.pipeline.tasks._held_out import row_keys
from aspectkit.pipeline.tasks.aspects._evaluation import aspect_gains
from aspectkit.support._console import silenced
from aspectkit.support._storage import read_arrays


def _run_of(path: Path) -> Run | None:
    """The run that a folder holds, or that an `oof.csv` belongs to."""
    if not path.is_dir():
        return Run.at(path.resolve().parents[1]) if path.resolve().parts[-2:] == (WORK, OUT_OF_FOLD) else None
    if not (run := Run.at(path)):
        raise InputError(f"{path}: this folder holds no run. Give a run, or a file of predictions.")
    return run


def _has_only_probabilities(path: Path, settings: Data) -> bool:
    table = open_predictions(path, settings)
    return all("_p_" in name for name in table.columns[1:]) and len(table.columns) > 1


def _answers(path: Path, run: Run | None, gold: Corpus[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The labels for the gold rows, and which of those rows have any. A run answers none that it trained on."""
    if not run:
        scores, found = read_probabilities(path, gold.schema, gold.ids or [str(row) for row in range(len(gold))])
        return scores.argmax(-1), found
    if run.schema != gold.schema:
        raise InputError(f"{path}: its aspects or labels are not those of the gold file and the other predictions.")
    stored = [arrays for arrays in map(read_arrays, run.stored()) if "predicted" in arrays]
    stored += [{"keys": run.held.keys, "predicted": run.predicted}] if run.is_scored else []
    labels = {key: row for arrays in stored for key, row in zip(arrays["keys"], arrays["predicted"], strict=True)}
    keys, nothing = row_keys(gold.texts), np.zeros(gold.labels.shape[1], int)
    return np.array([labels.get(key, nothing) for key in keys], int), np.array([key in labels for key in keys])


def compare(gold_path: Path, first: Path, second: Path, settings: Data) -> dict[str, Any]:
    runs = {path: _run_of(path) for path in (first, second)}
    files = [path for path, run in runs.items() if not run and not _has_only_probabilities(path, settings)]
    answers = {}
    if files:
        matched = read_matched(gold_path, files, settings)
        gold = matched.gold
        answers = {path: (labels, np.ones(len(gold), bool)) for path, labels in zip(files, matched.labels, strict=True)}
    else:
        refusal = "runs are compared by aspect. For label sets, give files from `predict`, or use `leaderboard`."
        schema = next((require_aspects(run.schema, refusal) for run in runs.values() if run), None)
        with silenced():
            gold = read_files([gold_path], None, [], settings, schema=schema).train
    answers |= {path: _answers(path, run, gold) for path, run in runs.items() if path not in files}
    task = task_of(gold.schema)
    rows = answers[first][1] & answers[second][1] & task.is_labelled(gold)
    if not rows.any():
        raise InputError(f"{gold_path}: none of its labelled rows was held out or predicted by {first} and {second}.")
    labels = (gold.labels[rows], answers[first][0][rows], answers[second][0][rows])
    result = task.compare(*labels) | {"rows": int(rows.sum())}
    return result | ({"aspects": aspect_gains(gold.schema, *labels)} if isinstance(gold.schema, AspectSchema) else {})


def print_comparison(result: dict[str, Any], first: Path, second: Path) -> None:
    rows = [
        [
            name,
            gain["first"],
            gain["second"],
            f"{gain['difference']:+.3f}",
            "{:+.3f} to {:+.3f}".format(*gain["interval"]),
        ]
        for name, gain in sorted(result.get("aspects", {}).items(), key=lambda item: -item[1]["difference"])
    ]
    if rows:
        print_table(["aspect", "first", "second", "gain", "95% interval"], rows)
    print(f"{result['first']:.4f}  {first}\n{result['second']:.4f}  {second}")
    print(f"{gain_in_words(result)}, p = {result['p_value']:.3f}, on {result['rows']:,} reviews")
