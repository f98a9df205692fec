"""`aspectkit train`: from labelled files, or a description, to a saved model."""

from pathlib import Path

from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.report._terminal import headline, print_cross_validation
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import refuse_replacing
from aspectkit.pipeline.training._cross_validation import CrossValidation, as_begun
from aspectkit.pipeline.training._estimate import announce
from aspectkit.pipeline.training._planning import resolve
from aspectkit.pipeline.weak._brief import Brief
from aspectkit.pipeline.weak._student import student_data, student_plan
from aspectkit.support._storage import workspace


def _train_and_save(data: TrainingData, out: Path, plan: Plan, work: Path, cache: Path) -> None:
    validation = CrossValidation(resolve(as_begun(plan, work), data), data, work, cache)
    announce(validation)
    trained = validation.run()
    trained.save(out)
    print_cross_validation(trained.diagnostics)
    if card := trained.validation_card():
        print(f"Validation file: {headline(card)}")
    print(f"Model: {out}")


def train(data: TrainingData, out: Path, plan: Plan, cache: Path | None = None) -> None:
    """Until the model is whole, folds and caches stay in a hidden folder beside it, from which a rerun goes on."""
    refuse_replacing(out, plan.config.distil.teacher, cache)
    with workspace(out) as work:
        _train_and_save(data, out, plan, work, cache or work / "cache")


def train_from_description(brief: Brief, out: Path, plan: Plan, cache: Path | None = None) -> None:
    plan = student_plan(plan, brief)
    refuse_replacing(out, cache=cache)
    with workspace(out) as work:
        cache = cache or work / "cache"
        _train_and_save(student_data(plan, brief, cache), out, plan, work, cache)
