"""Commands that write reports."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from aspectkit.errors import InputError
from aspectkit.pipeline.cli import _options as o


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
