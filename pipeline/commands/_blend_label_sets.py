"""`aspectkit blend` for label sets."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._ranked import widened
from aspectkit.pipeline.report._terminal import print_cross_validation, write_card
from aspectkit.pipeline.system._label_system import LabelSystem
from aspectkit.pipeline.system._saved_model import read_system, save_model
from aspectkit.pipeline.tasks._held_out import HeldOut, joined_members
from aspectkit.pipeline.tasks.label_sets._assessment import assess
from aspectkit.support._storage import locked

_FEWEST_ROWS, _PARTS = 5, 5


def _common_rows(folders: Sequence[Path]) -> HeldOut:
    """The rows that every model held out, so that one with five folds can join one with a single fold."""
    helds = [HeldOut.load(folder) for folder in folders]
    rows = [{key: row for row, key in enumerate(zip(held.keys, held.ids, strict=True))} for held in helds]
    shared = [key for key in rows[0] if all(key in others for others in rows)]
    if len(shared) < _FEWEST_ROWS:
        raise InputError(f"{folders[0]}: too few of its held-out rows were held out by the others too.")
    picks, first = [[own[key] for key in shared] for own in rows], helds[0]
    for folder, held, pick in zip(folders, helds, picks, strict=True):
        if not np.array_equal(held.labels[pick], first.labels[picks[0]]):
            raise InputError(f"{folder}: its held-out labels are not those of {folders[0]}.")
    scores = widened([ranking[pick] for held, pick in zip(helds, picks, strict=True) for ranking in held.scores])
    parts, pick = np.arange(len(shared)) % _PARTS, picks[0]
    return HeldOut(scores, first.labels[pick], parts, first.keys[pick], first.ids[pick])


def blend_label_sets(folders: Sequence[Path], out: Path, device: str) -> None:
    systems: list[LabelSystem] = []
    for folder in folders:
        system = read_system(folder, device)
        if not isinstance(system, LabelSystem) or (systems and system.schema != systems[0].schema):
            raise InputError(f"{folder}: it was not trained on the labels of {folders[0]}.")
        systems.append(system)
    first, held = systems[0], _common_rows(folders)
    members, curves = joined_members(folders, [system.members for system in systems])
    assessment = assess(held, first.schema, list(members), first.decision.rules)
    print_cross_validation(assessment.diagnostics)
    with locked(out):
        write_card(assessment.diagnostics["score"], out, "cross_validation")
        blend = replace(first, preset="blend", members=members, decision=assessment.decision)
        save_model(out / "model", blend, held, assessment.diagnostics | {"curves": curves, "suspects": []})
    print(f"Model: {out / 'model'}")
