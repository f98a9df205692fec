"""The output folder of `run` and `blend`. It holds the latest run, and keeps each earlier one whole under `runs/`."""

import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.features.tables._reader import stem_of
from aspectkit.features.tables._writers import table_writer
from aspectkit.pipeline.commands._stored_run import KEPT, OUT_OF_FOLD, RECORD, RESAMPLED, WORK, Run
from aspectkit.pipeline.commands._submission import Questions
from aspectkit.pipeline.report._model_report import write_model_report
from aspectkit.pipeline.report._terminal import headline, write_card_csv
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._held_out import row_keys
from aspectkit.pipeline.tasks.aspects._output import probability_columns
from aspectkit.support._console import note
from aspectkit.support._outputs import RECEIPTS, OutputFiles
from aspectkit.support._storage import locked, new_folder, remove_drafts, write_json, write_record

# Large files that are only ever replaced, never edited in place, so that two runs can share one on disk.
_LINKED = (".safetensors", ".npz", ".npy", ".onnx", ".bin")
_BLEND_FILES = ("model", "model.rows.json", "cross_validation.csv", "cross_validation.json")


def _link_or_copy(source: str | Path, target: str | Path) -> None:
    if Path(source).suffix in _LINKED:
        with suppress(OSError):  # another disk, or one without hard links
            return os.link(source, target)
    shutil.copy2(source, target)


def share(source: Path, target: Path) -> None:
    """Copy a file or folder, without taking room for its weights again."""
    if source.is_dir():
        shutil.copytree(source, target, copy_function=_link_or_copy, ignore=shutil.ignore_patterns(".*draft", ".lock"))
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        _link_or_copy(source, target)


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _member_names(run: Run) -> list[str]:
    return [entry["name"] for entry in run.manifest["members"]]


class RunFolder(ExitStack):
    """`begin` comes before anything is written under `cv_folds/`, and `replace` once the new model is ready to save.

    Between the two the earlier run is in both places, so a failure or a kill loses nothing.
    """

    def __init__(self, out: Path) -> None:
        super().__init__()
        self.out, self.work = out, out / WORK
        self.reports = self.work / "reports"
        self.kept: Run | None = None  # the earlier run, under `runs/`
        self._record: dict[str, Any] = {}
        self._began = time.monotonic()

    def _latest(self) -> Run | None:
        """A model that the user has trained into `model/` is no run of this folder."""
        run = Run.at(self.out)
        return run if run and (run.model.parent == self.work or run.is_blend) else None

    def _next_name(self, preset: str) -> str:
        numbers = [re.match(r"\d+", path.name) for path in (self.out / KEPT).glob("*")]
        return f"{max((int(number[0]) for number in numbers if number), default=0) + 1}-{preset}"

    def _results_outside_work(self) -> list[Path]:
        """The submissions, and a blend's model, with the scores that earlier releases put beside it."""
        blend = Run.at(self.out / "model")
        names = ["submissions", *(_BLEND_FILES if blend and blend.is_blend else ())]
        return [self.out / name for name in names if (self.out / name).exists()]

    def _keep(self, run: Run) -> Run | None:
        place = self.out / KEPT / (run.record.get("name") or self._next_name(run.manifest["preset"]))
        kept = Run.at(place)
        if kept and kept.fingerprint == run.fingerprint:
            return kept
        if place.exists():
            place = place.with_name(self._next_name(run.manifest["preset"]))
        own = [] if run.is_blend else _member_names(run)
        inside = [
            path
            for path in (*self.work.glob("[!.]*"), *self.work.glob(RECEIPTS))
            if path.name in own or not any(path.glob("fold-*"))
        ]
        write_record(self.work / RECORD, "run", run.record | {"name": place.name})
        with new_folder(place) as draft:
            for path in (*inside, *self._results_outside_work()):
                if path != self.work / "cache":
                    share(path, draft / path.relative_to(self.out))
        note(f"The earlier run is kept as {place}")
        return Run.at(place)

    def _borrow(self, twin: Run) -> None:
        """Take the folds and scores of a kept run with the same data and settings, so that none is made twice."""
        for name in _member_names(twin):
            if (twin.folder / WORK / name).is_dir():
                _remove(self.work / name)
                share(twin.folder / WORK / name, self.work / name)
        for path in twin.stored():
            if not (target := self.work / "scores" / path.name).exists():
                share(path, target)

    def begin(self, key: str, preset: str, tests: Sequence[Questions], **fields: Any) -> None:
        """A run goes on from the latest if its `key` is the same and it answers all of that one's test files."""
        self.enter_context(locked(self.work))
        for place in (self.work, self.out / "submissions", self.out / KEPT):
            remove_drafts(place)
        for record in (self.work / "folds.json", self.work / RECORD):
            if record.is_file() and b"aspectkit-" not in record.read_bytes()[:100]:  # the user's own, which is kept
                with OutputFiles(record, earlier=True).replacing():
                    pass
        asked = {str(test.submission(Path())): test.key for test in tests}
        paths = [str(test.path.resolve()) for test in tests]
        self._record = {"key": key, "preset": preset, "submissions": asked, "tests": paths, **fields}
        latest = self._latest()
        earlier = latest.record if latest else {}
        is_same = earlier.get("key") == key and earlier["submissions"].items() <= asked.items()
        if is_same and not (self.out / KEPT / earlier["name"]).exists():
            self._record |= {"name": earlier["name"], "minutes": earlier["minutes"]}
            return
        self.kept = latest and self._keep(latest)
        kept = filter(None, map(Run.at, sorted((self.out / KEPT).glob("*"))))
        if twin := next((run for run in kept if run.record.get("key") == key), None):
            self._borrow(twin)
        self._record |= {"name": self._next_name(preset), "minutes": twin.record["minutes"] if twin else 0}

    def replace(self) -> None:
        """Leave what the kept run wrote under `runs/` alone. The user's own files stay."""
        if self.kept:
            submissions = list(self.out.glob("submissions/submission_*"))
            cards = ["cross_validation", "validation", *(stem_of(s).removeprefix("submission_") for s in submissions)]
            reports = [self.reports / f"{name}{suffix}" for name in cards for suffix in (".json", ".csv")]
            inside = [self.work / name for name in ("model", "model.rows.json", OUT_OF_FOLD, "reports/report.html")]
            outside = [path for path in self._results_outside_work() if path.name != "submissions"]
            for path in filter(Path.exists, (*reports, *submissions, *inside, *outside)):
                if path.is_file():  # which may have been edited or added since the run was kept
                    (kept := self.kept.folder / path.relative_to(self.out)).unlink(missing_ok=True)
                    share(path, kept)
                _remove(path)
        self._write_record()

    def _write_record(self) -> None:
        minutes = round(self._record["minutes"] + (time.monotonic() - self._began) / 60, 2)
        write_record(self.work / RECORD, "run", self._record | {"minutes": minutes})

    def _write_card(self, card: dict[str, Any], name: str) -> None:
        files = OutputFiles(self.reports / f"{name}.json", self.reports / f"{name}.csv", earlier=True)
        with files.replacing() as (as_json, as_csv):
            write_json(as_json, card)
            write_card_csv(card, as_csv)

    def write_reports(self, run: Run, probabilities: np.ndarray | None) -> None:
        """`probabilities` are the held-out rows'."""
        if run.is_scored:
            run.store(RESAMPLED, scores=run.resampled)
            self._write_card(run.diagnostics["score"], "cross_validation")
        if card := run.diagnostics.get("validation"):
            self._write_card(card, "validation")
            print(f"Validation file: {headline(card)}")
        if probabilities is not None and isinstance(run.schema, AspectSchema):
            with (
                OutputFiles(self.work / OUT_OF_FOLD, earlier=True).replacing() as (draft,),
                table_writer(draft, ["id", *probability_columns(run.schema)]) as write,
            ):
                for name, row in zip(run.held.ids.tolist(), probabilities, strict=True):
                    write([name, *row.ravel().round(6).tolist()])
        with OutputFiles(self.reports / "report.html", earlier=True).replacing() as (draft,):
            write_model_report(run.model, draft)

    def submit(self, run: Run, system: System[Any], test: Questions, predict: Callable[[], np.ndarray]) -> None:
        """`predict` gives the members' scores, and is called only if the run has not stored them."""
        target = test.submission(self.out)
        if stored := run.recall(test.key):
            note(f"{target} is up to date, as its reviews have been predicted")
        scores = stored["scores"] if stored else predict()
        probabilities = system.calibrated(scores, test.texts)
        labels = test.form.completed(system.decision.labels(probabilities), probabilities)
        if not stored:
            run.store(test.key, scores=scores, keys=row_keys(test.texts), predicted=labels.astype(np.int8))
        with OutputFiles(target, earlier=True).replacing() as (draft,):
            test.write(draft, labels)
        print(f"Submission: {target}")
        if card := test.card(labels):
            self._write_card(card, stem_of(test.path))
            print(f"{test.path.name}: {headline(card)}")

    def finish(self, run: Run) -> None:
        for path in set(self.work.glob("scores/*.npz")) - set(run.stored()):
            path.unlink()
        self._write_record()
        if not any(member.get("external") for member in run.manifest["members"]):
            print(f"Model: {run.model}")
        print(f"Run: {self._record['name']}\nReport: {self.reports / 'report.html'}")
