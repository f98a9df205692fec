"""`aspectkit blend`: one decision over finished runs and over probabilities from other tools."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import probability_cells, probability_columns
from aspectkit.features.labels._schema import AspectSchema, LabelSchema
from aspectkit.features.tables._columns import id_column
from aspectkit.features.tables._reader import open_table, stem_of
from aspectkit.features.tables._table import as_text
from aspectkit.pipeline.commands._blend_label_sets import blend_label_sets
from aspectkit.pipeline.commands._submission import submission_path, write_submission
from aspectkit.pipeline.report._terminal import print_cross_validation, write_card
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._saved_model import (
    find_model,
    read_aspect_system,
    read_schema,
    refuse_replacing,
    save_model,
)
from aspectkit.pipeline.system._system import System, silence_empty
from aspectkit.pipeline.tasks._held_out import HeldOut, assess, joined_members
from aspectkit.support._storage import locked

_OUT_OF_FOLD = "oof.csv"


def _is_external(source: Path) -> bool:
    return (source / _OUT_OF_FOLD).is_file() and not (source / "model").is_dir()


def _read_probabilities(path: Path, schema: AspectSchema, ids: Sequence[str]) -> np.ndarray:
    """[N, A, C] for the rows with these ids."""
    table = open_table(path)
    columns, key = [table.index(name) for name in probability_columns(schema)], table.index("id")
    rows = [(as_text(cells[key]), probability_cells(table, number, cells, columns)) for number, cells in table.rows()]
    if [name for name, _ in rows] != list(ids):
        by_id = dict(rows)
        if len(by_id) < len(rows) or len(set(ids)) < len(ids):
            raise InputError(f"{path}: ids repeat, so the rows must be those of the reviews, in their order.")
        if missing := [name for name in ids if name not in by_id]:
            raise InputError(f"{path}: there is no row for id {missing[0]!r}.")
        rows = [(name, by_id[name]) for name in ids]
    values = np.array([found for _, found in rows], dtype=np.float32).reshape(len(rows), *schema.shape)
    return values / values.sum(-1, keepdims=True).clip(1e-9)


def _join(folders: Sequence[Path], device: str) -> tuple[System, HeldOut, dict[str, list]]:
    """All the members of these models as one system, with the first one's decision for now."""
    systems = [read_aspect_system(folder, device, "a blend with aspects") for folder in folders]
    helds = [HeldOut.load(folder) for folder in folders]
    for folder, system, held in zip(folders, systems, helds, strict=True):
        same_rows = np.array_equal(held.keys, helds[0].keys) and np.array_equal(held.labels, helds[0].labels)
        if system.schema != systems[0].schema or not same_rows:
            raise InputError(f"{folder}: its held-out reviews or labels are not those of {folders[0]}.")
    members, curves = joined_members(folders, [system.members for system in systems])
    held = replace(helds[0], scores=np.concatenate([held.scores for held in helds]))
    return replace(systems[0], preset="blend", members=members), held, curves


def _submit(system: System, external: Sequence[Path], test: Path, out: Path) -> None:
    table = open_table(test)
    column = id_column(table)
    ids = [str(row) if column is None else as_text(cells[column]) for row, (_, cells) in enumerate(table.rows())]
    others = [_read_probabilities(folder / f"{stem_of(test)}.csv", system.schema, ids) for folder in external]
    positions: Iterator[int] = iter(range(len(ids)))

    def label(texts: Sequence[str]) -> np.ndarray:
        rows = [next(positions) for _ in texts]
        scores = np.concatenate([system.scores(texts), *(other[None, rows] for other in others)])
        return system.decision.labels(silence_empty(system.decision.probabilities(scores), texts))

    write_submission(submission_path(out, test), table, Data(), system.schema, label)
    print(f"Submission: {submission_path(out, test)}")


def blend(sources: Sequence[Path], out: Path, tests: Sequence[Path], device: str = "auto") -> None:
    external = [source for source in sources if _is_external(source)]
    folders = [find_model(source) for source in sources if source not in external]
    if not folders or len(sources) < 2:
        raise InputError("blend takes two or more sources, one of them an aspectkit run or model, for its labels.")
    label_sets = isinstance(read_schema(folders[0]), LabelSchema)
    if label_sets and (external or tests):
        raise InputError("label sets are blended from saved models alone. Label files with `predict` afterwards.")
    if external and not tests:
        raise InputError(
            "another tool's probabilities cannot go into a saved model, so name the --test files to label."
        )
    if out.resolve() in [source.resolve() for source in sources] or (out / "model").resolve() in map(
        Path.resolve, folders
    ):
        raise InputError(f"{out}: --out is also a source, which would be lost. Choose another folder.")
    refuse_replacing(out / "model")
    if label_sets:
        blend_label_sets(folders, out, device)
        return
    system, held, curves = _join(folders, device)
    others = [_read_probabilities(folder / _OUT_OF_FOLD, system.schema, held.ids.tolist())[None] for folder in external]
    held = replace(held, scores=np.concatenate([held.scores, *others]))
    names = [*system.members, *(f"{folder}/" for folder in external)]
    assessment = assess(held, system.schema, names, system.decision.possible, offsets=True)
    system = replace(system, decision=assessment.decision)
    print_cross_validation(assessment.diagnostics)
    with locked(out):
        write_card(assessment.diagnostics["score"], out, "cross_validation")
        if not external:
            save_model(out / "model", system, held, assessment.diagnostics | {"curves": curves, "suspects": []})
            print(f"Model: {out / 'model'}")
        for test in tests:
            _submit(system, external, test, out)
