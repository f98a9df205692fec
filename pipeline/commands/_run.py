"""`aspectkit run`: from a data folder to submissions."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from aspectkit.features.labels._schema import OFFICIAL, AspectSchema
from aspectkit.features.tables._columns import reviews, text_column
from aspectkit.features.tables._reader import stem_of
from aspectkit.features.tables._table import Table
from aspectkit.features.tables._writers import table_writer
from aspectkit.pipeline.commands._evaluate import evaluate, scoring_settings
from aspectkit.pipeline.commands._submission import check_submission, submission_path, write_submission
from aspectkit.pipeline.data._data_folder import SAMPLE, find_files
from aspectkit.pipeline.data._loading import open_file, read_folder
from aspectkit.pipeline.report._model_report import write_model_report
from aspectkit.pipeline.report._terminal import headline, print_card, print_cross_validation, write_card
from aspectkit.pipeline.runtime._cluster import Cluster
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import Portable, refuse_replacing
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks.aspects._output import probability_columns
from aspectkit.pipeline.training._cross_validation import CrossValidation, Trained, as_begun
from aspectkit.pipeline.training._estimate import announce
from aspectkit.pipeline.training._planning import resolve
from aspectkit.support._console import note
from aspectkit.support._storage import digest_files, locked, read_record, remove_drafts, write_record

_MOST_CACHED_CHARACTERS = 7_000_000  # the vectors of a larger test file would fill the disk to be read once


@dataclass(frozen=True)
class _TestFile:
    table: Table
    characters: int
    scoring: Data | None  # how to read its labels, if it has any

    @property
    def cached(self) -> bool:
        return self.characters <= _MOST_CACHED_CHARACTERS


def _inspect_test(table: Table, schema: AspectSchema, settings: Data) -> _TestFile:
    """Raises whatever prediction or scoring would raise later."""
    characters = sum(map(len, reviews(table, text_column(table, settings.text_column))))
    return _TestFile(table, characters, scoring_settings(table, schema.aspects, settings))


def _write_out_of_fold(trained: Trained, schema: AspectSchema, path: Path) -> None:
    with table_writer(path, ["id", *probability_columns(schema)]) as write:
        for name, row in zip(trained.held.ids.tolist(), trained.probabilities, strict=True):
            write([name, *row.ravel().round(6).tolist()])


def run(folder: Path | None, out: Path, plan: Plan, cache: Path | None = None) -> None:
    files, settings, work = find_files(folder or SAMPLE), plan.config.data, out / "cv_folds"
    model, reports, ledger = work / "model", work / "reports", work / "run.json"
    cache = cache or work / "cache"
    if folder is None:
        note("No DATA_DIR, so this is the bundled sample. It is model-written and model-labelled: its scores show")
        note("that the stages work, and say nothing of accuracy on real reviews.")
    data = read_folder(files, settings)
    refusal = f"{files.train}: these are label sets, and `run` writes aspects. Use `train` and `predict`."
    schema = require_aspects(data.train.schema, refusal)
    tests = {path: _inspect_test(open_file(path, settings), schema, settings) for path in files.tests}
    refuse_replacing(model, plan.config.distil.teacher, cache)
    cached = sum(test.characters for test in tests.values() if test.cached)
    validation = CrossValidation(resolve(as_begun(plan, work), data), data, work, cache)
    announce(validation, sum(test.characters for test in tests.values()), cached)
    with locked(work):
        for place in (work, out / "submissions"):
            remove_drafts(place)
        trained = validation.run()
        trained.save(model)
        _write_out_of_fold(trained, schema, work / "oof.csv")
        for stale in (*reports.glob("*.json"), *reports.glob("*.csv")):
            stale.unlink()
        write_card(trained.diagnostics["score"], reports, "cross_validation")
        write_model_report(model, reports / "report.html")
        print_card(trained.diagnostics["score"])
        print_cross_validation(trained.diagnostics)
        if card := trained.validation_card():
            write_card(card, reports, "validation")
            print(f"Validation file: {headline(card)}")

        before = read_record(ledger, "run") if ledger.is_file() else {}
        earlier = before.get("submissions", {})
        written = {}
        if before.get("sample") and folder is not None:  # so that nobody hands in the sample's submissions
            for path in find_files(SAMPLE).tests:
                submission_path(out, path).unlink(missing_ok=True)
        portable, address = Portable(trained.system, model, plan.config.device), plan.config.cluster
        for path, test in tests.items():
            target = submission_path(out, path)
            made_from = [model / MANIFEST, path, target]
            if target.is_file() and earlier.get(target.name) == digest_files(made_from):
                note(f"{target} is up to date")
            else:
                label = partial(portable.labels, cache=cache if test.cached else None)
                cluster = Cluster(address, model, plan.config.device, keep_workers=True) if address else None
                write_submission(target, test.table, settings, schema, label, cluster)
            if schema == OFFICIAL and settings == Data():
                check_submission(target, path)
            written[target.name] = digest_files(made_from)
            write_record(ledger, "run", {"sample": folder is None, "submissions": earlier | written})
            print(f"Submission: {target}")
            if test.scoring:
                card = evaluate(path, target, test.scoring)
                write_card(card, reports, stem_of(path))
                print(f"{path.name}: {headline(card)}")
    print(f"Model: {model}\nReport: {reports / 'report.html'}")
