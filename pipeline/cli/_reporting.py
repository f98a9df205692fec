"""Commands that write reports."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from aspectkit.errors import InputError
from aspectkit.pipeline.cli import _options as o

By = Annotated[list[str] | None, Option(help="A column of groups, such as shops; may be repeated. Or none.")]
DateColumn = Annotated[str | None, Option(help="The column of dates, or none.")]
DateFormat = Annotated[str | None, Option(help="How they are written, such as %d/%m/%Y.")]
Timezone = Annotated[str | None, Option(help="For timestamps, as in Asia/Shanghai; UTC if left out.")]
RatingColumn = Annotated[str | None, Option(help="The column of stars, or none.")]
Checked = Annotated[Path | None, Option(help="A labelled random sample of the reviews, to correct the rates.")]
Period = Annotated[
    Literal["day", "week", "month", "quarter"] | None,
    Option(help="The report's step; chosen from the dates if left out."),
]
Language = Annotated[Literal["en", "zh"], Option("--language", "--lang", help="The report's language.")]

_PAGES = (".html", ".htm")


@o.reading_options("text_column sheet encoding")
def analyse(
    sources: Annotated[list[Path], Argument(metavar="FILE...", help="Exports of reviews; an overlap counts once.")],
    *,
    out: Annotated[Path, Option(help="The folder for the predictions, the report and any new model.")],
    model: Annotated[Path | None, Option(help="A saved model to read the reviews with.")] = None,
    describe: o.Describe = None,
    labelled: Annotated[list[Path] | None, Option(help="Labels or corrections to learn; may be repeated.")] = None,
    checked: Checked = None,
    by: By = None,
    date_column: DateColumn = None,
    date_format: DateFormat = None,
    timezone: Timezone = None,
    rating_column: RatingColumn = None,
    period: Period = None,
    language: Language = "en",
    cache: o.Cache = None,
    preset: o.Preset = None,
    config: o.ConfigFile = None,
    assignments: o.Assignments = None,
    **flags: Any,
) -> None:
    """Go from an export of reviews to a report on what to fix. A rerun computes only what is new.

    With no --model, --describe or --labelled, it finds the aspects in the reviews themselves.
    """
    plan = o.plan_from("default", preset, config, assignments)
    from aspectkit.pipeline.commands import _analyse
    from aspectkit.pipeline.commands._supervision import Supervision
    from aspectkit.pipeline.report.findings._export import Breakdown
    from aspectkit.pipeline.report.findings._report import Options

    breakdown = Breakdown(by, date_column, date_format, timezone, rating_column)
    options = Options(o.data_from(**flags), breakdown, checked, language, period)
    _analyse.analyse(sources, out, Supervision(model, describe, labelled or [], plan, cache), options)


@o.reading_options("text_column sheet encoding")
def report(
    source: Annotated[Path, Argument(help="A saved model, or a file from `predict --probabilities --evidence`.")],
    *,
    out: Annotated[Path, Option(help="An .html file; for predictions also .xlsx or .json.")] = Path("report.html"),
    by: By = None,
    date_column: DateColumn = None,
    date_format: DateFormat = None,
    timezone: Timezone = None,
    rating_column: RatingColumn = None,
    checked: Checked = None,
    model: Annotated[Path | None, Option(help="The model that predicted, for its own labels and titles.")] = None,
    period: Period = None,
    language: Language = "en",
    **flags: Any,
) -> None:
    """Write one self-contained report, on a model or on its predictions."""
    from aspectkit.support._outputs import OutputFiles

    if source.is_dir():
        from aspectkit.pipeline.report._model_report import write_model_report

        if out.suffix.lower() not in _PAGES:
            raise InputError(f"{out}: the name of a model's report must end in .html.")
        if by or date_column or rating_column or checked:
            raise InputError(
                "--by, --date-column, --rating-column and --checked are for a file of predictions, and this is a model."
            )
        with OutputFiles(out).replacing() as (draft,):
            write_model_report(source, draft, language)
    else:
        if out.suffix.lower() not in (*_PAGES, ".xlsx", ".json"):
            raise InputError(f"{out}: a report's name must end in .html, .xlsx or .json.")
        from aspectkit.pipeline.report.findings._export import Breakdown
        from aspectkit.pipeline.report.findings._html import advised_commands
        from aspectkit.pipeline.report.findings._report import Options, read_analysis, write_report
        from aspectkit.pipeline.report.findings._sentences import Sentences

        breakdown = Breakdown(by, date_column, date_format, timezone, rating_column)
        with OutputFiles(out, inputs=[source, checked]).replacing() as (draft,):
            analysis = read_analysis(source, Options(o.data_from(**flags), breakdown, checked, language, period), model)
            write_report(Sentences(analysis, language), draft, advised_commands([source], model, Path("analysis")))
    print(f"Report: {out}")
