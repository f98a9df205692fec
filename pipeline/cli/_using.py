"""Commands that use a saved model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from aspectkit.errors import InputError
from aspectkit.features._extras import require
from aspectkit.pipeline.cli import _options as o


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
    text_column: o.TextColumn = None,
    id_column: o.IdColumn = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Label a file of any size. A rerun goes on from where it stopped."""
    from aspectkit.pipeline import _prediction

    settings = o.data_from(text_column=text_column, id_column=id_column, sheet=sheet, encoding=encoding)
    extras = _prediction.Extras(probabilities, evidence, formula_guard)
    rows = _prediction.predict_file(model, source, out, settings, extras, device, cluster)
    print(f"{rows:,} rows written to {out}")


def export(
    model: o.Model,
    *,
    out: Annotated[Path, Option(help="The folder of the exported model.")],
    int8: Annotated[bool, Option(help="Store and run a BERT encoder in int8.")] = True,
) -> None:
    """Export a fast or bert model to ONNX. It predicts sooner, and needs no torch."""
    for module in ("onnx", "onnxruntime", "onnxscript"):
        require(module, "onnx")
    from aspectkit.pipeline import _exporting

    _exporting.export(model, out, int8)
    print(f"Model: {out}")


def report(
    source: Annotated[Path, Argument(help="A saved model, or a file from `predict --probabilities --evidence`.")],
    *,
    out: Annotated[Path, Option(help="The HTML file.")] = Path("report.html"),
    by: Annotated[list[str] | None, Option(help="A column to break the rates down by; may be repeated.")] = None,
    date_column: Annotated[str | None, Option(help="The column of dates.")] = None,
    date_format: Annotated[str | None, Option(help="How they are written, such as %d/%m/%Y.")] = None,
    model: Annotated[Path | None, Option(help="The model that predicted, if its labels are your own words.")] = None,
    language: Annotated[Literal["en", "zh"], Option("--language", "--lang", help="The report's language.")] = "en",
    text_column: o.TextColumn = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Write one self-contained HTML report, on a model or on its predictions."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report's name must end in .html.")
    if source.is_dir():
        from aspectkit.pipeline.report._model_report import write_model_report

        if by or date_column:
            raise InputError("--by and --date-column are for a file of predictions, and this is a model.")
        write_model_report(source, out, language)
    else:
        from aspectkit.pipeline.report._prediction_report import write_prediction_report
        from aspectkit.pipeline.report._rates import Breakdown, tally

        settings = o.data_from(text_column=text_column, sheet=sheet, encoding=encoding)
        write_prediction_report(tally(source, settings, Breakdown(by, date_column, date_format), model), out, language)
    print(f"Report: {out}")


def suggest(
    model: o.Model,
    source: Annotated[Path, Argument(metavar="UNLABELLED", help="A file of reviews to choose from.")],
    *,
    out: Annotated[Path, Option(help="The workbook to label (.xlsx).")],
    count: Annotated[int, Option("--count", "-n", min=1, help="How many reviews.")] = 200,
    device: o.Device = "auto",
    text_column: o.TextColumn = None,
    sheet: o.Sheet = None,
    encoding: o.Encoding = None,
) -> None:
    """Choose the reviews most worth labelling next. `train` takes the workbook back beside the first file."""
    from aspectkit.pipeline._suggestion import suggest_file

    settings = o.data_from(text_column=text_column, sheet=sheet, encoding=encoding)
    print(f"{suggest_file(model, source, out, count, settings, device):,} reviews to label are in {out}")


def serve(
    model: o.Model,
    *,
    host: Annotated[str, Option(help="The address to listen on. There is no login.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    device: o.Device = "auto",
) -> None:
    """Serve a model over HTTP, with a page to try it on."""
    require("fastapi", "serve")
    require("uvicorn", "serve")
    from aspectkit.pipeline.server import _app

    _app.serve(model, host, port, device)
