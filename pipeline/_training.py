"""`aspectkit train`: from labelled files to a saved model."""

from pathlib import Path

from aspectkit.features._storage import workspace
from aspectkit.pipeline._cross_validation import CrossValidation
from aspectkit.pipeline._estimate import announce
from aspectkit.pipeline._loading import TrainingData
from aspectkit.pipeline._presets import Plan
from aspectkit.pipeline._saved_model import refuse_replacing
from aspectkit.pipeline._score_tables import headline, print_cross_validation


def train(data: TrainingData, out: Path, plan: Plan, cache: Path | None = None) -> None:
    """Until the model is whole, folds and caches stay in a hidden folder beside it, from which a rerun goes on."""
    refuse_replacing(out)
    with workspace(out) as work:
        announce(plan, data, cache := cache or work / "cache")
        trained = CrossValidation(plan, data, work, cache).run()
        trained.save(out)
        print_cross_validation(trained.diagnostics)
        if card := trained.validation_card(data, plan):
            print(f"Validation file: {headline(card)}")
    print(f"Model: {out}")
