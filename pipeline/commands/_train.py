"""`aspectkit train`: from labelled files to a saved model."""

from pathlib import Path

from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.report._terminal import headline, print_cross_validation
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import refuse_replacing
from aspectkit.pipeline.training._cross_validation import CrossValidation
from aspectkit.pipeline.training._estimate import announce
from aspectkit.pipeline.training._planning import resolve
from aspectkit.support._storage import workspace


def train(data: TrainingData, out: Path, plan: Plan, cache: Path | None = None) -> None:
    """Until the model is whole, folds and caches stay in a hidden folder beside it, from which a rerun goes on."""
    refuse_replacing(out, plan.config.distil.teacher, cache)
    with workspace(out) as work:
        validation = CrossValidation(resolve(plan, data), data, work, cache or work / "cache")
        announce(validation)
        trained = validation.run()
        trained.save(out)
        print_cross_validation(trained.diagnostics)
        if card := trained.validation_card():
            print(f"Validation file: {headline(card)}")
    print(f"Model: {out}")
