"""`aspectkit blend`: one decision over finished runs, and over probabilities from other tools."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.tables._reader import stem_of
from aspectkit.pipeline.commands._form import Form, form_to_write
from aspectkit.pipeline.commands._leaderboard import find_runs, ranked_groups
from aspectkit.pipeline.commands._run_folder import RunFolder, share
from aspectkit.pipeline.commands._stored_run import BLEND, OUT_OF_FOLD, VALIDATION, Run, read_probabilities
from aspectkit.pipeline.commands._submission import Questions
from aspectkit.pipeline.data._data_folder import files_beside, find_files
from aspectkit.pipeline.report._terminal import print_cross_validation
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.system._manifest import read_manifest, write_manifest
from aspectkit.pipeline.system._saved_model import find_model, model_output, new_model, read_system
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.tasks._bootstrap import gain_in_words
from aspectkit.pipeline.tasks._choice import require_aspects, task_of
from aspectkit.pipeline.tasks._held_out import PARTS, HeldOut
from aspectkit.pipeline.tasks._task import Assessment, Task
from aspectkit.support._console import note
from aspectkit.support._storage import digest

_LEAST_INFLUENCE = 0.2  # `--best` keeps the members that have this share of the greatest influence
_LEAK = 0.1  # how much further than the others, and than luck, a member's score may fall on a labelled test file
_MEASURES = ("nothing", "agreement", "folds", "model")  # a blend's score means no more than its weakest member's


@dataclass(frozen=True)
class _Member:
    """One of a run's members, or the folder of another tool, which has no `run`. `held` are its held-out scores."""

    source: Path
    held: np.ndarray
    run: Run | None = None
    position: int = 0

    @property
    def entry(self) -> dict[str, Any]:
        return self.run.manifest["members"][self.position] if self.run else {"name": "external", "external": True}

    @property
    def curves(self) -> list[Any]:
        return self.run.diagnostics.get("curves", {}).get(self.entry["name"], []) if self.run else []

    @property
    def source_name(self) -> str:
        return (self.run and self.run.record.get("name")) or str(self.source)


Members = dict[str, _Member]  # by their names in the blend


def _common_rows(runs: Sequence[Run]) -> list[HeldOut]:
    """The rows that every model held out, so that one with five folds can join one with a single fold."""
    helds = [run.held for run in runs]
    for run in runs:
        if run.schema != runs[0].schema:
            raise InputError(
                f"{run.folder}: it was not trained on the labels of {runs[0].folder}. Its aspects or labels are not "
                "those of that model, and models of aspects do not blend with models of label sets."
            )
    if not all(np.array_equal(held.keys, helds[0].keys) for held in helds):
        places = [{key: row for row, key in enumerate(held.keys)} for held in helds]
        shared = [key for key in places[0] if all(key in others for others in places)]
        if len(shared) < PARTS:
            raise InputError(f"{runs[0].folder}: too few of its held-out rows were held out by the others too.")
        note(f"The blend is fitted on the {len(shared):,} rows that every model held out")
        helds = [held.take([place[key] for key in shared]) for held, place in zip(helds, places, strict=True)]
    for run, held in zip(runs, helds, strict=True):
        if not np.array_equal(held.labels, helds[0].labels):
            raise InputError(f"{run.folder}: its held-out labels are not those of {runs[0].folder}.")
    return helds


def _external_scores(path: Path, run: Run, ids: Sequence[str]) -> np.ndarray:
    scores, found = read_probabilities(path, run.schema, ids)
    if not found.all():
        raise InputError(f"{path}: there is no row for id {ids[int(found.argmin())]!r}.")
    return scores


def _members(runs: Sequence[Run], external: Sequence[Path]) -> tuple[Members, HeldOut]:
    """By name, each once, however many of the runs hold it; and the rows that all held out."""
    helds = _common_rows(runs)
    found = [
        _Member(run.folder, scores, run, position)
        for run, held in zip(runs, helds, strict=True)
        for position, scores in enumerate(held.scores)
    ]
    ids = helds[0].ids.tolist()
    found += [_Member(folder, _external_scores(folder / OUT_OF_FOLD, runs[0], ids)) for folder in external]
    members: Members = {}
    for number, member in enumerate(found, 1):
        name = member.entry["name"] if member.run else f"{member.source.resolve().name}/"
        while name in members:
            name = f"{name}-{number}"
        if not any(np.array_equal(member.held, other.held) for other in members.values()):
            members[name] = member
    scores = task_of(runs[0].schema).stack([member.held for member in members.values()])
    return members, replace(helds[0], scores=scores, labelled=np.unique(np.concatenate([h.labelled for h in helds])))


def _influential(task: Task[Any], scores: np.ndarray, labels: np.ndarray, rules: Any) -> np.ndarray:
    """The members that move a blend of all the most: by their weight, times how far their scores differ by row."""
    weights = task.fit_decision(scores, labels, replace(rules, offsets=False)).weights
    influence = (weights * np.log(scores.clip(1e-6)).std(1).mean(-1)).mean(1).clip(0)
    return np.flatnonzero(influence >= _LEAST_INFLUENCE * influence.max())


def _scored_with_choice(task: Task[Any], held: HeldOut, rules: Any, assessment: Assessment) -> Assessment:
    """Each part of the rows is labelled by members that were chosen, and weighed, on the other parts alone."""
    probabilities, labels = assessment.probabilities.copy(), assessment.labels.copy()
    for part in np.unique(held.parts):
        inside = held.parts == part
        scores = held.scores[_influential(task, held.scores[:, ~inside], held.labels[~inside], rules)]
        decision = task.fit_decision(scores[:, ~inside], held.labels[~inside], rules)
        probabilities[inside] = decision.probabilities(scores[:, inside])
        labels[inside] = decision.labels(probabilities[inside])
    diagnostics = assessment.diagnostics | {"score": task.score_card(held.labels, labels, probabilities)}
    return Assessment(assessment.decision, probabilities, labels, diagnostics)


def _questions(runs: Sequence[Run], paths: Sequence[Path], settings: Data) -> list[Questions]:
    """Without `paths`, the test files that all the runs have answered, where they still lie."""
    record = runs[0].record
    if not paths:
        shared = [path for path in record.get("tests", ()) if all(path in run.record.get("tests", ()) for run in runs)]
        paths = [Path(path) for path in shared if Path(path).is_file()]
    if not paths:
        return []
    if len({stem_of(path).lower() for path in paths}) < len(paths):
        raise InputError("two of the --test files have one name, and so would their submissions. Rename one.")
    schema = require_aspects(runs[0].schema, "label sets have no submissions. Label files with `predict` afterwards.")
    trained_with, folder = Data(**record.get("reading", {})), Path(record.get("data_folder", paths[0]))
    files = find_files(folder) if folder.is_dir() else files_beside(paths[0])
    form = form_to_write(schema, files, trained_with) if files else Form.plain(schema)
    return [Questions.read(path, trained_with if settings == Data() else settings, form) for path in paths]


def _test_scores(members: Members, first: Run, test: Questions, device: str) -> np.ndarray:
    """From what the runs have stored. Only a model that has never answered these reviews is loaded."""

    @cache
    def of_run(run: Run) -> np.ndarray:
        stored = run.recall(test.key)
        return stored["scores"] if stored else read_system(run.model, device).scores(test.texts)

    ids = test.ids or [str(row) for row in range(len(test.texts))]
    name = f"{stem_of(test.path)}.csv"
    return np.stack(
        [
            of_run(m.run)[m.position] if m.run else _external_scores(m.source / name, first, ids)
            for m in members.values()
        ]
    )


def _refuse_leaks(
    members: Members, held: HeldOut, alone: dict[str, Any], first: Run, test: Questions, scores: np.ndarray
) -> None:
    """Probabilities that were not made out of fold promise far more than they keep on a labelled test file."""
    task, falls = task_of(first.schema), {}
    for name, own, answers in zip(members, held.scores, scores, strict=True):
        decision = task.fit_decision(own[None], held.labels, first.decision.rules)
        if not (card := test.card(decision.labels(decision.probabilities(answers[None])))):
            return
        falls[name] = (alone[name]["macro_f1"] - card["macro_f1"], card)
    usual = max(0, min(fall for fall, _ in falls.values()))
    for name, (fall, card) in falls.items():
        if fall - usual > _LEAK + card["interval"][1] - card["macro_f1"]:
            raise InputError(
                f"{members[name].source}: it scores {alone[name]['macro_f1']:.3f} on the held-out rows and "
                f"{card['macro_f1']:.3f} on {test.path}, so it has seen those rows' labels. Make its {OUT_OF_FOLD} "
                "out of fold, with the folds in cv_folds/folds.json, or leave it out."
            )


def _validation(members: Members) -> dict[str, np.ndarray] | None:
    """The rows and the members' scores, if all have stored theirs for the same rows."""
    stored = [(found, m.position) for m in members.values() if m.run and (found := m.run.recall(VALIDATION))]
    if len(stored) < len(members) or len({digest(each["keys"], each["labels"]) for each, _ in stored}) > 1:
        return None
    scores = np.stack([each["scores"][position] for each, position in stored])
    return {"scores": scores, "labels": stored[0][0]["labels"], "keys": stored[0][0]["keys"]}


def _save(model: Path, members: Members, fields: dict[str, Any], held: HeldOut, diagnostics: Any) -> None:
    """The members' folders are shared with their runs, so none is loaded."""
    with new_model(model, held, diagnostics) as draft:
        for name, member in members.items():
            if member.run and not member.entry.get("external"):
                share(member.run.model / "members" / member.entry["name"], draft / "members" / name)
        entries = [member.entry | {"name": name} for name, member in members.items()]
        write_manifest(draft, fields | {"preset": BLEND, "members": entries, "choice": []})


def _sources(sources: Sequence[Path], out: Path, best: bool) -> tuple[list[Run], list[Path]]:
    """The runs, and the folders of other tools. Refuses an `out` that may not take their blend."""
    if (own := Run.at(out / "model")) and not own.is_blend:
        raise InputError(f"{out / 'model'}: left alone, as this model is no blend. Choose another --out.")
    model_output(out / "model")
    if best:
        groups = ranked_groups([run for run in find_runs(sources or [Path()]) if not run.is_blend])
        if not groups or len(groups[0]) < 2:
            raise InputError("--best needs two runs on the same held-out rows. `aspectkit leaderboard` shows the runs.")
        require_aspects(groups[0][0].schema, "--best is for aspects. Name the models of label sets to blend.")
        return groups[0], []
    external = [source for source in sources if (source / OUT_OF_FOLD).is_file() and not Run.at(source)]
    runs = [Run.at(source) or Run(source, find_model(source)) for source in sources if source not in external]
    if not runs or len(sources) < 2:
        raise InputError("blend takes two or more sources, one of them an aspectkit run or model, for its labels.")
    if {out.resolve(), (out / "model").resolve()} & {p.resolve() for p in (*sources, *(run.model for run in runs))}:
        raise InputError(f"{out}: --out is also a source. Choose another folder.")
    return runs, external


def _fit(members: Members, held: HeldOut, first: Run, best: bool) -> tuple[Members, HeldOut, Assessment]:
    """With `best`, the members and their held-out scores come back as the chosen ones alone."""
    task, rules = task_of(first.schema), first.decision.rules
    if not best:
        return members, held, task.assess(held, list(members), rules)
    numbers = _influential(task, held.scores, held.labels, rules)
    chosen = {name: member for number, (name, member) in enumerate(members.items()) if number in numbers}
    note(f"Chosen of {len(members)}: {', '.join(f'{name} from {member.source}' for name, member in chosen.items())}")
    theirs = replace(held, scores=held.scores[numbers])
    return chosen, theirs, _scored_with_choice(task, held, rules, task.assess(theirs, list(chosen), rules))


def _print_gain(members: Members, held: HeldOut, assessment: Assessment, first: Run) -> None:
    task, alone = task_of(first.schema), assessment.diagnostics["members"]
    leader = max(alone, key=lambda name: alone[name][task.card.key])
    _, labels = task.cross_fit(task.stack([members[leader].held]), held.labels, held.parts, first.decision.rules)
    print(f"Over {leader} alone: {gain_in_words(task.compare(held.labels, labels, assessment.labels))}")


def blend(sources: Sequence[Path], out: Path, paths: Sequence[Path], settings: Data, device: str, best: bool) -> None:
    place = RunFolder(out)
    runs, external = _sources(sources, out, best)
    first = runs[0]
    members, held, assessment = _fit(*_members(runs, external), first, best)
    runs = list(dict.fromkeys(member.run for member in members.values() if member.run))
    for run in runs:
        read_manifest(run.model)  # a damaged member is refused before its files get new hashes

    tests = _questions(runs, paths, settings)
    has_external = any(member.entry.get("external") for member in members.values())
    if has_external and not tests:
        raise InputError("another tool's probabilities cannot go into a model, so name the --test files to label.")
    answers = [_test_scores(members, first, test, device) for test in tests]
    for test, scores in zip(tests, answers, strict=True):
        _refuse_leaks(members, held, assessment.diagnostics["members"], first, test, scores)

    decision, checked = assessment.decision, all(run.manifest["checked"] for run in runs)
    diagnostics = assessment.diagnostics | {
        "checked": checked,
        "measures": min((run.diagnostics["measures"] for run in runs), key=_MEASURES.index),
        "curves": {name: member.curves for name, member in members.items()},
    }
    if validation := _validation(members):
        probabilities = decision.probabilities(validation["scores"])
        labels = decision.labels(probabilities)
        diagnostics["validation"] = task_of(first.schema).score_card(validation["labels"], labels, probabilities)
    print_cross_validation(diagnostics)
    if len(members) > 1 and diagnostics["measures"] != "nothing":
        _print_gain(members, held, assessment, first)

    with place:
        key = digest(best, held.scores, [run.fingerprint for run in runs], *answers)
        fields = {name: first.record[name] for name in ("data", "data_folder", "reading") if name in first.record}
        names = list(dict.fromkeys(member.source_name for member in members.values()))
        place.begin(key, BLEND, tests, **fields, settings={"sources": names})
        for name, member in members.items():
            if member.source.resolve() == out.resolve():  # the latest run, which has just been moved
                members[name] = replace(member, run=place.kept)
        place.replace()
        (place.work / "folds.json").unlink(missing_ok=True)
        # A blend with another tool's probabilities cannot predict, so it is not offered as `model/`.
        result = Run(out, (place.work if has_external else out) / "model")
        manifest = first.manifest | {"decision": decision.to_json(), "checked": checked}
        _save(result.model, members, manifest, replace(held, predicted=assessment.labels), diagnostics)
        if validation:
            result.store_validation(**validation)
        place.write_reports(result, assessment.probabilities)
        system = System(BLEND, first.schema, first.manifest["text_column"], {}, decision)
        for test, scores in zip(tests, answers, strict=True):
            place.submit(result, system, test, scores.copy)
        place.finish(result)
