"""`aspectkit run`: from a data folder to submissions."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from aspectkit.features.tables._columns import parts_of, text_column
from aspectkit.pipeline.commands._form import form_to_write
from aspectkit.pipeline.commands._predict import warn_if_unlike
from aspectkit.pipeline.commands._run_folder import RunFolder
from aspectkit.pipeline.commands._stored_run import Run, data_digest, flattened, recipe_digest
from aspectkit.pipeline.commands._submission import Questions
from aspectkit.pipeline.data._data_folder import SAMPLE, DataFolder, find_files
from aspectkit.pipeline.data._loading import TrainingData, read_unlabelled
from aspectkit.pipeline.report._terminal import print_card, print_cross_validation
from aspectkit.pipeline.runtime._cluster import Cluster, in_order
from aspectkit.pipeline.settings._config import NOT_IN_STUDY, marked
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import Portable, model_output
from aspectkit.pipeline.tasks._choice import require_aspects
from aspectkit.pipeline.tasks._held_out import row_keys
from aspectkit.pipeline.training._data import read_for
from aspectkit.pipeline.training._estimate import MOST_CACHED_CHARACTERS
from aspectkit.pipeline.training._train import Trained, train
from aspectkit.support._console import note, progress
from aspectkit.support._storage import digest


def read_folder(files: DataFolder, plan: Plan) -> TrainingData:
    """A teacher labels the test reviews as well as the unlabelled ones. Their own labels are never read."""
    for line in files.listing():
        note(line)
    data = read_for(plan, [files.train], files.valid, files.unlabelled, test_a=files.test_a)
    if not plan.config.distil.teacher:
        return data
    tests = [text for path in files.tests for text in read_unlabelled(path, plan.config.data, data.text_column)]
    return replace(data, unlabelled=[*data.unlabelled, *tests], pretraining_only=())


def _member_scores(model: Portable, cache: Path | None, texts: Sequence[str]) -> np.ndarray:
    return model.system.scores(texts, cache)


def _predict(trained: Trained, model: Path, cache: Path, test: Questions) -> np.ndarray:
    """The members' scores for a test file, a part at a time, here or on the cluster."""
    config, parts = trained.plan.config, []
    portable = Portable(trained.system, model, config.device)
    work = partial(_member_scores, portable, cache if test.characters <= MOST_CACHED_CHARACTERS else None)
    cluster = Cluster(config.cluster, model, config.device, keep_workers=True) if config.cluster else None
    with cluster or nullcontext(), progress(f"Predicting {test.path.name}", len(test.texts)) as report:
        for _, scores in in_order(
            work, parts_of(test.table, text_column(test.table, config.data.text_column)), cluster
        ):
            parts.append(scores)
            report(sum(part.shape[1] for part in parts))
    return np.concatenate(parts, 1)


def run(folder: Path | None, out: Path, plan: Plan, cache: Path | None = None) -> None:
    if folder is None:
        note("No DATA_DIR, so this is the bundled sample. It is model-written and model-labelled: its scores show")
        note("that the stages work, and say nothing of accuracy on real reviews.")
    files, settings, teacher = find_files(folder or SAMPLE), plan.config.data, plan.config.distil.teacher
    data = read_folder(files, plan)
    refusal = f"{files.train}: these are label sets, and `run` writes aspects. Use `train` and `predict`."
    form = form_to_write(require_aspects(data.train.schema, refusal), files, settings)
    tests = [Questions.read(path, settings, form) for path in files.tests]

    with RunFolder(out) as place:
        result, cache = Run(out, place.work / "model"), cache or place.work / "cache"
        model_output(result.model, [cache, Path(teacher) if teacher else None])

        def begin(resolved: Plan) -> None:
            rows = data_digest(data)
            given = {key: value for key, value in resolved.settings.items() if key not in marked(NOT_IN_STUDY)}
            fields = {"data": rows, "data_folder": str((folder or SAMPLE).resolve()), "settings": flattened(given)}
            key = digest(rows, recipe_digest(resolved))
            place.begin(key, resolved.preset, tests, **fields, reading=settings.model_dump(mode="json"))

        trained = train(data, plan, place.work, cache, tests=[test.characters for test in tests], on_start=begin)
        place.replace()
        trained.save(result.model)
        if trained.valid and trained.valid_scores is not None:
            result.store_validation(trained.valid_scores, trained.valid.labels, row_keys(trained.valid.texts))

        if result.is_scored:
            print_card(trained.diagnostics["score"])
        print_cross_validation(trained.diagnostics)
        place.write_reports(result, trained.probabilities)
        for test in tests:
            warn_if_unlike(trained.system.profile, test.texts, str(test.path))
            place.submit(result, trained.system, test, partial(_predict, trained, result.model, cache, test))
        place.finish(result)
