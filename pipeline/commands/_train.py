"""`aspectkit train`: from labelled files, a description or a teacher to a saved model."""

from pathlib import Path

from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.report._terminal import headline, print_cross_validation
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import model_output
from aspectkit.pipeline.training import _train
from aspectkit.support._storage import workspace


def train(data: TrainingData, out: Path, plan: Plan, cache: Path | None = None) -> None:
    """Until the model is whole, folds and caches stay in a hidden folder beside it, from which a rerun goes on."""
    teacher = plan.config.distil.teacher
    model_output(out, [cache, Path(teacher) if teacher else None])
    with workspace(out) as work:
        trained = _train.train(data, plan, work, cache)
        trained.save(out)
    print_cross_validation(trained.diagnostics)
    if card := trained.validation_card():
        print(f"Validation file: {headline(card)}")
    print(f"Model: {out}")
