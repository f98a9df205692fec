"""`aspectkit blend`: one decision over finished runs and over probabilities from other tools."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._columns import id_column, text_column
from aspectkit.features.tables._reader import open_table, stem_of
from aspectkit.features.tables._table import as_text
from aspectkit.pipeline.commands._submission import submission_path, write_submission
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.models._model import Model
from aspectkit.pipeline.report._terminal import print_cross_validation, write_card
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import find_model, read_schema, read_system, refuse_replacing, save_model
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks._held_out import DIAGNOSTICS, PARTS, HeldOut, read_diagnostics
from aspectkit.pipeline.tasks.aspects._output import AspectPredictions
from aspectkit.support._console import note
from aspectkit.support._storage import locked

_OUT_OF_FOLD = "oof.csv"


def _is_external(source: Path) -> bool:
    return (source / _OUT_OF_FOLD).is_file() and not (source / "model").is_dir()


def _read_probabilities(path: Path, schema: AspectSchema, ids: Sequence[str]) -> np.ndarray:
    """[N, A, C] for the rows with these ids."""
    table = open_table(path)
    values = AspectPredictions.from_table(table, schema).probabilities
    column = table.index("id")
    names = [as_text(cells[column]) for _, cells in table.rows()]
    if names != list(ids):
        rows = {name: row for row, name in enumerate(names)}
        if len(rows) < len(names) or len(set(ids)) < len(ids):
            raise InputError(f"{path}: ids repeat, so the rows must be those of the reviews, in their order.")
        if missing := [name for name in ids if name not in rows]:
            raise InputError(f"{path}: there is no row for id {missing[0]!r}.")
        values = values[[rows[name] for name in ids]]
    return values / values.sum(-1, keepdims=True).clip(1e-9)


def _join(folders: Sequence[Path], device: str) -> tuple[System[Any], dict[str, list]]:
    """All the members of these models as one system, with the first one's decision for now; and their curves."""
    systems = [read_system(folder, device) for folder in folders]
    members: dict[str, Model] = {}
    curves = {}
    for folder, system in zip(folders, systems, strict=True):
        if system.schema != systems[0].schema:
            raise InputError(
                f"{folder}: it was not trained on the labels of {folders[0]}. Its aspects or labels are not those of "
                "that model, and models of aspects do not blend with models of label sets."
            )
        stored = read_diagnostics(folder)["curves"] if (folder / DIAGNOSTICS).is_file() else {}
        for name, member in system.members.items():
            unique = name if name not in members else f"{name}-{len(members) + 1}"
            members[unique] = member
            curves[unique] = stored.get(name, [])
    checked = all(system.checked for system in systems)
    return replace(systems[0], preset="blend", members=members, checked=checked), curves


def _common_rows(folders: Sequence[Path], system: System[Any]) -> HeldOut:
    """The rows that every model held out, so that one with five folds can join one with a single fold."""
    helds = [HeldOut.load(folder) for folder in folders]
    if not all(np.array_equal(held.keys, helds[0].keys) for held in helds):
        places = [{key: row for row, key in enumerate(zip(held.keys, held.ids, strict=True))} for held in helds]
        shared = [key for key in places[0] if all(key in others for others in places)]
        if len(shared) < PARTS:
            raise InputError(f"{folders[0]}: too few of its held-out rows were held out by the others too.")
        note(f"The blend is fitted on the {len(shared):,} rows that every model held out")
        helds = [held.take([place[key] for key in shared]) for held, place in zip(helds, places, strict=True)]
    for folder, held in zip(folders, helds, strict=True):
        if not np.array_equal(held.labels, helds[0].labels):
            raise InputError(f"{folder}: its held-out labels are not those of {folders[0]}.")
    return replace(helds[0], scores=system.task.stack([scores for held in helds for scores in held.scores]))


def _submit(system: System, external: Sequence[Path], test: Path, out: Path, settings: Data) -> None:
    table = open_file(test, settings)
    column = id_column(table, settings.id_column)
    ids = [str(row) if column is None else as_text(cells[column]) for row, (_, cells) in enumerate(table.rows())]
    others = [_read_probabilities(folder / f"{stem_of(test)}.csv", system.schema, ids) for folder in external]
    positions: Iterator[int] = iter(range(len(ids)))

    def label(texts: Sequence[str]) -> np.ndarray:
        rows = [next(positions) for _ in texts]
        scores = np.concatenate([system.scores(texts), *(other[None, rows] for other in others)])
        return system.decision.labels(system.calibrated(scores, texts))

    write_submission(submission_path(out, test), table, settings, system.schema, label)
    print(f"Submission: {submission_path(out, test)}")


def blend(sources: Sequence[Path], out: Path, tests: Sequence[Path], settings: Data, device: str = "auto") -> None:
    external = [source for source in sources if _is_external(source)]
    folders = [find_model(source) for source in sources if source not in external]
    if not folders or len(sources) < 2:
        raise InputError("blend takes two or more sources, one of them an aspectkit run or model, for its labels.")
    if external or tests:
        refusal = "label sets are blended from saved models alone. Label files with `predict` afterwards."
        require_aspects(read_schema(folders[0]), refusal)
    if external and not tests:
        raise InputError(
            "another tool's probabilities cannot go into a saved model, so name the --test files to label."
        )
    if {out.resolve(), (out / "model").resolve()} & {place.resolve() for place in (*sources, *folders)}:
        raise InputError(f"{out}: --out is also a source, which would be lost. Choose another folder.")
    refuse_replacing(out / "model")
    for test in tests:  # so that a file that cannot be read stops the command before it writes
        text_column(open_file(test, settings), settings.text_column)
    system, curves = _join(folders, device)
    held = _common_rows(folders, system)
    others = [_read_probabilities(folder / _OUT_OF_FOLD, system.schema, held.ids.tolist())[None] for folder in external]
    held = replace(held, scores=np.concatenate([held.scores, *others]))
    names = [*system.members, *(f"{folder}/" for folder in external)]
    assessment = system.task.assess(held, names, system.decision.rules)
    system = replace(system, decision=assessment.decision)
    diagnostics = assessment.diagnostics | {"checked": system.checked, "curves": curves, "suspects": []}
    print_cross_validation(diagnostics)
    with locked(out):
        if system.checked:
            write_card(assessment.diagnostics["score"], out, "cross_validation")
        if not external:
            save_model(out / "model", system, held, diagnostics)
            print(f"Model: {out / 'model'}")
        for test in tests:
            _submit(system, external, test, out, settings)
