"""The report on a model, from what its training recorded."""

from collections import defaultdict
from pathlib import Path

from aspectkit.features.labels._schema import schema_from_json
from aspectkit.pipeline.report._page import Wording, write_page
from aspectkit.pipeline.system._manifest import read_manifest
from aspectkit.pipeline.system._saved_model import find_model, read_diagnostics
from aspectkit.pipeline.tasks._choice import task_of


def write_model_report(model: Path, out: Path, language: str = "en") -> None:
    folder = find_model(model)
    manifest = read_manifest(folder)
    diagnostics = read_diagnostics(folder)
    schema = schema_from_json(manifest["schema"])
    card = task_of(schema).card
    measures = diagnostics["measures"]
    held = defaultdict(lambda: None, {} if measures == "nothing" else diagnostics)
    scores = {"validation": diagnostics.get("validation"), measures: held["score"]}
    cards = {source: score for source, score in scores.items() if score}
    score = held["score"] or cards.get("validation")
    write_page(
        card.template,
        out,
        Wording("model", language),
        preset=manifest["preset"],
        checked=manifest["checked"],
        schema=schema,
        key=card.key,
        cards=cards,
        held=held,
        score=score,
        **(card(score).for_page() if score else {}),
    )
