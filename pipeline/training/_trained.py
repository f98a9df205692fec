"""The result of training: a system, with its decision fitted on the held-out rows and an account of its scores."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.text._profile import TextProfile
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.models.aspects._clause_model import ClauseModel
from aspectkit.pipeline.reader._tuning import usual_offsets
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import save_model
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.pipeline.tasks._held_out import PARTS, HeldOut, row_keys
from aspectkit.pipeline.training._cross_validation import Fitted
from aspectkit.pipeline.training._split import Split, labelled_rows
from aspectkit.pipeline.training.student._teacher import Teacher


@dataclass(frozen=True)
class Trained:
    """A system with the account of it. `probabilities` are those of the `held` rows, calibrated.

    `valid` has the validation rows that were scored apart from those, and `valid_scores` the members' scores for them.
    """

    system: System[Any]
    plan: Plan
    diagnostics: dict[str, Any]
    held: HeldOut | None = None
    probabilities: np.ndarray | None = None
    valid: Corpus[Any] | None = None
    valid_scores: np.ndarray | None = None

    def validation_card(self) -> dict[str, Any] | None:
        return self.diagnostics.get("validation")

    def save(self, folder: Path) -> None:
        save_model(folder, self.system, self.held, self.diagnostics)


def _standing(split: Split, held: Corpus[Any], members: dict[str, Fitted], teacher: Teacher | None) -> tuple[bool, str]:
    """Whether the model is checked, and what the score of the `held` rows measures."""
    if not held.by_person.all():
        # A student that is fitted to agree with a checked teacher is as checked as that.
        checked = bool(teacher and teacher.checked and split.labelled.by_person.all())
        return checked, "nothing" if checked else "agreement"
    if teacher and not split.holds_out_valid and np.isin(row_keys(held.texts), teacher.seen).any():
        return True, "nothing"  # the teacher has passed these rows' labels on
    replaced = any(isinstance(member.model, ClauseModel) and len(member.keys) > 1 for member in members.values())
    return True, "folds" if replaced else "model"


def assessed(
    data: TrainingData, plan: Plan, split: Split, rows: np.ndarray, members: dict[str, Fitted], teacher: Teacher | None
) -> Trained:
    """`rows` are the numbers of the held-out rows."""
    task, corpus, folds = task_of(data.train.schema), split.rows.take(rows), split.fold_of[rows]
    seen = row_keys([*labelled_rows(data.train).texts, *(data.valid.texts if data.valid else ())])
    held = HeldOut(
        scores=task.stack([member.scores for member in members.values()]),
        labels=corpus.labels,
        parts=folds if len(set(folds)) > 1 else np.arange(len(rows)) % PARTS,
        keys=row_keys(corpus.texts),
        ids=np.array([(corpus.ids and corpus.ids[place]) or str(row) for place, row in enumerate(rows)]),
        labelled=np.union1d(seen, teacher.seen) if teacher else seen,
    )
    # A validation file that is only held out teaches no label.
    trained_on = split.rows.take(np.flatnonzero(split.fold_of != 0)) if split.holds_out_valid else split.rows
    rules = task.rules(plan.config, split.labelled or corpus, trained_on)
    if data.description:  # whatever a few labelled rows lack, the reader knows
        rules = replace(rules, possible=np.ones_like(rules.possible))
    if plan.config.model == "reader":
        rules = replace(rules, usual=usual_offsets(rules.metric))
    assessment = task.assess(held, list(members), rules)

    checked, measures = _standing(split, corpus, members, teacher)
    diagnostics = assessment.diagnostics | {
        "checked": checked,
        "measures": measures,
        "by_length": task.scores_by_length(corpus, assessment.labels),
        "curves": {name: member.curves for name, member in members.items()},
    }
    if not split.is_taught[rows].any():  # a teacher's rows have drawn labels, which are nobody's to correct
        diagnostics["suspects"] = task.suspects(corpus, assessment.probabilities)
        diagnostics["examples"] = task.examples(corpus, assessment.labels)
    if split.holds_out_valid:
        diagnostics["validation"] = diagnostics["score"]
    models = {name: member.model for name, member in members.items()}
    profile = TextProfile.of(split.rows.texts)
    system = System(
        plan.preset, corpus.schema, data.text_column, models, assessment.decision, checked, profile, plan.choice
    )
    return Trained(system, plan, diagnostics, replace(held, predicted=assessment.labels), assessment.probabilities)


def validated(trained: Trained, valid: Corpus[Any] | None) -> Trained:
    """With the score of the system itself, as it is shipped."""
    if not valid:
        return trained
    system = trained.system
    scores = system.scores(valid.texts)
    probabilities = system.calibrated(scores, valid.texts)
    card = system.task.score_card(valid.labels, system.decision.labels(probabilities), probabilities)
    return replace(trained, diagnostics=trained.diagnostics | {"validation": card}, valid=valid, valid_scores=scores)
