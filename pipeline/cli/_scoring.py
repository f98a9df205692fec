"""Commands that score and check prediction files."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from aspectkit.pipeline.cli import _options as o

Gold = Annotated[Path, Argument(help="The file with the true labels.")]
Predictions = Annotated[Path, Argument(help="A file from `predict`, or a submission.")]
Rival = Annotated[Path, Argument(help="A run, its oof.csv, a file from `predict`, or a submission.")]


@o.reading_options()
def evaluate(
    gold: Gold,
    predictions: Predictions,
    *,
    as_json: o.Json = False,
    csv: Annotated[Path | None, Option(help="Also write the table to this file.")] = None,
    **flags: Any,
) -> None:
    """Score predictions: aspects by macro-F1 and pair F1, and label sets by F1, Hamming loss and P@k."""
    from aspectkit.pipeline.commands import _evaluate
    from aspectkit.pipeline.report import _terminal
    from aspectkit.support._outputs import OutputFiles

    card = _evaluate.evaluate(gold, predictions, o.data_from(**flags))
    if csv:
        with OutputFiles(csv, inputs=[gold, predictions]).replacing() as (draft,):
            _terminal.write_card_csv(card, draft)
    if as_json:
        print(json.dumps(card, ensure_ascii=False, indent=1))
    else:
        _terminal.print_card(card)
        print(_terminal.headline(card))


@o.reading_options("text_column id_column aspects classes labels blank sheet encoding")
def compare(
    gold: Gold,
    first: Rival,
    second: Rival,
    *,
    as_json: o.Json = False,
    **flags: Any,
) -> None:
    """Tell whether one run or prediction file beats another, by paired bootstrap."""
    from aspectkit.pipeline.commands import _compare

    settings = o.data_from(**flags)
    result = _compare.compare(gold, first, second, settings)
    if as_json:
        print(json.dumps(result, ensure_ascii=False, indent=1))
    else:
        _compare.print_comparison(result, first, second)


@o.reading_options("text_column id_column aspects classes encoding")
def check(
    submission: Annotated[Path, Argument(help="The submission.")],
    test: Annotated[Path, Argument(help="The test file that it answers.")],
    *,
    form: Annotated[Path | None, Option(help="The sample submission, if it is not beside the test file.")] = None,
    **flags: Any,
) -> None:
    """Check that a submission answers a test file, in the competition's form."""
    from aspectkit.pipeline.commands import _submission

    print(_submission.check(submission, test, form, o.data_from(**flags)))
