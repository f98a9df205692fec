"""Commands that help to get labels."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o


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
    from aspectkit.pipeline.commands._suggest import suggest_file

    settings = o.data_from(text_column=text_column, sheet=sheet, encoding=encoding)
    print(f"{suggest_file(model, source, out, count, settings, device):,} reviews to label are in {out}")
