"""`aspectkit analyse`: from an export to the report, by way of a model that is given, or trained here.

The output folder's hidden `.analysis` keeps what the model was trained from and what it has predicted. So a rerun
goes on from where one stopped, and a longer export costs only its new rows.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.tables._table import Row, Table
from aspectkit.pipeline.commands._memory import memory_of
from aspectkit.pipeline.commands._predict import Extras, write_predictions
from aspectkit.pipeline.commands._supervision import WORK, Supervision, kinds_for, model_for
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.report.findings._export import Export, read_export
from aspectkit.pipeline.report.findings._html import advised_commands
from aspectkit.pipeline.report.findings._report import Options, read_analysis, text_choice, write_report
from aspectkit.pipeline.report.findings._sentences import Sentences
from aspectkit.pipeline.report.findings._sources import open_export
from aspectkit.pipeline.report.findings._verdicts import KINDS, KINDS_COLUMN
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import digest_files, locked

_RESULTS = ("predictions.csv", "report.html", "report.xlsx", "report.json")


def _refuse_conflicts(out: Path, supervision: Supervision, checked: Path | None) -> None:
    if out.is_file():
        raise InputError(f"{out}: this is a file; --out takes a folder.")
    if supervision.model and supervision.describe is not None:
        raise InputError("--model brings its own aspects, so --describe has nothing to add. Leave one out.")
    if checked and not checked.is_file():
        raise InputError(f"{checked}: there is no such file.")
    if checked and checked.resolve() in map(Path.resolve, supervision.labelled):
        raise InputError(f"{checked}: a model cannot be checked on rows that it learns from. Label another sample.")
    for name in supervision.results:
        if (out / name).exists() and not (out / WORK).is_dir():
            raise InputError(f"{out}: left alone, as its {name} is from no earlier analysis. Choose another --out.")
    if supervision.model:
        find_model(supervision.model)


def _with_kinds(table: Table, export: Export, kinds: np.ndarray | None) -> Table:
    """A row that is no review, such as a copy, has none."""
    if kinds is None:
        return table
    cells = {row: ";".join(compress(KINDS, own)) for row, own in zip(export.positions.tolist(), kinds, strict=True)}
    table = table.reshaped([table.find(KINDS_COLUMN)])

    def rows() -> Iterator[Row]:
        return ((number, [*row, cells.get(position)]) for position, (number, row) in enumerate(table.rows()))

    return Table(table.source, (*table.columns, KINDS_COLUMN), rows)


def analyse(sources: Sequence[Path], out: Path, supervision: Supervision, options: Options) -> None:
    """All that can be wrong with the export is found before a model is trained or run."""
    _refuse_conflicts(out, supervision, options.checked)
    inputs = [*sources, options.checked, *supervision.labelled]
    output = OutputFiles(*(out / name for name in _RESULTS), inputs=inputs, earlier=(out / WORK).is_dir())
    table, text = open_export(sources, options.settings)
    export = read_export(table, text, text_choice(table, text), options.breakdown)
    corrections = [open_file(path, options.settings) for path in supervision.labelled]
    settings, extras = Data(text_column=table.columns[text]), Extras(probabilities=True, evidence=True)
    device, cache = supervision.plan.config.device, supervision.cache_in(out)
    with locked(out / WORK), output.replacing() as (predictions, *reports):
        model = model_for(export, table, supervision, out)
        table = _with_kinds(table, export, kinds_for(export, model, cache, device))
        with memory_of(digest_files([find_model(model) / MANIFEST]), out / WORK) as memory:
            write_predictions(model, table, predictions, settings, extras, device, memory=memory, cache=cache)
        sentences = Sentences(read_analysis(predictions, options, model, export, corrections), options.language)
        for report in reports:
            write_report(sentences, report, advised_commands(sources, model, out))
    print(f"Predictions: {out / _RESULTS[0]}")
    print(f"Report: {out / _RESULTS[1]}, with its tables in {_RESULTS[2]} and {_RESULTS[3]}\n")
    print(*sentences.headlines(), sep="\n")
