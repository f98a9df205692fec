"""The report on a model, from what its cross-validation recorded."""

from pathlib import Path

from aspectkit.pipeline.report._page import write_page
from aspectkit.pipeline.system._saved_model import MANIFEST, find_model
from aspectkit.pipeline.tasks._held_out import read_diagnostics
from aspectkit.support._storage import read_record

_WEAKEST, _COMMONEST = 12, 50


def write_model_report(model: Path, out: Path, language: str = "en") -> None:
    folder = find_model(model)
    manifest, diagnostics = read_record(folder / MANIFEST, "model"), read_diagnostics(folder)
    if "labels" in diagnostics["score"]:
        labels = sorted(diagnostics["score"]["labels"].items(), key=lambda item: -item[1]["support"])
        missed = sorted(labels, key=lambda item: item[1]["support"] * (item[1]["recall"] - 1))[:_WEAKEST]
        write_page(
            "labels", out, language, manifest=manifest, commonest=labels[:_COMMONEST], missed=missed, **diagnostics
        )
        return
    cells = [
        {"aspect": aspect, "name": name, **cell}
        for aspect, entry in diagnostics["score"]["aspects"].items()
        for name, cell in entry["classes"].items()
        if cell["support"]
    ]
    weakest = sorted(cells, key=lambda cell: (cell["f1"], -cell["support"]))[:_WEAKEST]
    write_page("model", out, language, manifest=manifest, weakest=weakest, **diagnostics)
