"""The report on a model, from what its cross-validation recorded."""

from pathlib import Path

from aspectkit.features.labels._schema import schema_from_json
from aspectkit.pipeline.report._page import write_page
from aspectkit.pipeline.system._manifest import read_manifest
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.pipeline.tasks._choice import card_of
from aspectkit.pipeline.tasks._held_out import read_diagnostics


def write_model_report(model: Path, out: Path, language: str = "en") -> None:
    folder = find_model(model)
    manifest = read_manifest(folder)
    diagnostics = read_diagnostics(folder)
    card = card_of(diagnostics["score"])
    template = card.template if manifest.get("checked", True) else "unchecked"
    schema = schema_from_json(manifest["schema"])
    write_page(template, out, language, manifest=manifest, schema=schema, **card.for_page(), **diagnostics)
