"""`aspectkit train`: from labelled files to a saved model."""

from pathlib import Path

from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.report._terminal import headline, print_cross_validation
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import refuse_replacing
from aspectkit.pipeline.training._aspect_validation import AspectValidation
from aspectkit.pipeline.training._cross_validation import CrossValidation
from aspectkit.pipeline.training._estimate import announce
from aspectkit.pipeline.training._label_validation import LabelValidation
from aspectkit.support._storage import workspace


def cross_validation(plan: Plan, data: TrainingData, work: Path, cache: Path) -> CrossValidation:
    return (LabelValidation if data.label_sets else AspectValidation)(data.suited(plan), data, work, cache)


def train(data: TrainingData, out: Path, plan: Plan, cache: Path | None = None) -> None:
    """Until the model is whole, folds and caches stay in a hidden folder beside it, from which a rerun goes on."""
    refuse_replacing(out)
    plan = data.suited(plan)
    with workspace(out) as work:
        announce(plan, data, cache := cache or work / "cache")
        trained = cross_validation(plan, data, work, cache).run()
        trained.save(out)
        print_cross_validation(trained.diagnostics)
        if card := trained.validation_card():
            print(f"Validation file: {headline(card)}")
    print(f"Model: {out}")
