"""The report on a model, from what its cross-validation recorded."""

from pathlib import Path

from aspectkit.pipeline.report._page import write_page
from aspectkit.pipeline.system._saved_model import MANIFEST, find_model
from aspectkit.pipeline.tasks._choice import card_of
from aspectkit.pipeline.tasks._held_out import read_diagnostics
from aspectkit.support._storage import read_record


def write_model_report(model: Path, out: Path, language: str = "en") -> None:
    folder = find_model(model)
    manifest = read_record(folder / MANIFEST, "model")
    diagnostics = read_diagnostics(folder)
    card = card_of(diagnostics["score"])
    write_page(card.template, out, language, manifest=manifest, **card.for_page(), **diagnostics)
