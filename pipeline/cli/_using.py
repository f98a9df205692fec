"""Commands that use a saved model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o
from aspectkit.support._extras import require


@o.reading_options("text_column id_column sheet encoding")
def predict(
    model: o.Model,
    source: Annotated[Path, Argument(metavar="INPUT", help="A file of reviews.")],
    *,
    out: Annotated[Path, Option(help="A .csv, .tsv, .jsonl or .xlsx file.")],
    probabilities: Annotated[bool, Option("--probabilities", help="Add calibrated probabilities.")] = False,
    evidence: Annotated[bool, Option("--evidence", help="Add the clause behind each label.")] = False,
    formula_guard: Annotated[bool, Option(help="In CSV, put ' before text that a spreadsheet would run.")] = True,
    device: o.Device = "auto",
    cluster: o.Cluster = None,
    **flags: Any,
) -> None:
    """Label a file of any size. A rerun goes on from where it stopped."""
    from aspectkit.pipeline.commands import _predict

    extras = _predict.Extras(probabilities, evidence, formula_guard)
    rows = _predict.predict_file(model, source, out, o.data_from(**flags), extras, device, cluster)
    print(f"{rows:,} rows written to {out}")


def export(
    model: o.Model,
    *,
    out: Annotated[Path, Option(help="The folder of the exported model.")],
    int8: Annotated[bool, Option(help="Store and run an encoder in int8.")] = True,
) -> None:
    """Export a model with an encoder or a BiLSTM to ONNX, which needs no torch."""
    for module in ("onnx", "onnxruntime", "onnxscript"):
        require(module, "onnx")
    from aspectkit.pipeline.commands import _export

    _export.export(model, out, int8)
    print(f"Model: {out}")


def serve(
    model: o.Model,
    *,
    host: Annotated[str, Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    allow_host: Annotated[list[str] | None, Option(help="A further name that clients or a proxy call it by.")] = None,
    device: o.Device = "auto",
) -> None:
    """Serve a model over HTTP, with a page to try it on."""
    require("fastapi", "serve")
    require("uvicorn", "serve")
    from aspectkit.pipeline.server import _app

    _app.serve(model, host, port, device, allow_host or [])
