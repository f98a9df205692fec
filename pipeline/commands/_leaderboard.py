"""`aspectkit leaderboard`: the runs and studies in some folders, ranked where their scores compare."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from aspectkit.errors import InputError
from aspectkit.pipeline.commands._stored_run import KEPT, WORK, Run, flattened
from aspectkit.pipeline.settings._config import FIXED
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.tasks._bootstrap import gain
from aspectkit.pipeline.tasks._choice import task_of
from aspectkit.support._console import note
from aspectkit.support._storage import digest, read_json


def _places(folders: Sequence[Path]) -> list[Path]:
    """Each folder, those directly in it, and the runs that any of these keeps. The kept ones come first."""
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder.")
    outputs = [place for folder in folders for place in (folder, *sorted(folder.glob("[!.]*/")))]
    outputs = [place for place in outputs if place.name != WORK]
    return [place for output in outputs for place in (*sorted(output.glob(f"{KEPT}/[!.]*/")), output)]


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """Each once: while a run is being replaced, it is in two places."""
    runs: dict[Path, Run] = {}
    for run in filter(None, map(Run.at, _places(folders))):
        try:
            kept = Run.at(run.folder / KEPT / run.record.get("name", "?"))
            if run.diagnostics and not (kept and kept.fingerprint == run.fingerprint):
                runs.setdefault(run.model.resolve(), run)
        except InputError as error:
            note(f"Left out: {error}")
    return list(runs.values())


def _score(run: Run, card: dict[str, Any] | None) -> float | None:
    return card[task_of(run.schema).card.key] if card else None


def ranked_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Runs with the same held-out rows, labels and folds, the best first. The largest group comes first."""
    groups: dict[str, list[Run]] = {}
    scores = {run: _score(run, run.diagnostics["score"]) or 0 for run in runs if run.is_scored}
    for run in sorted(scores, key=scores.__getitem__, reverse=True):
        groups.setdefault(digest(run.held.keys, run.held.labels, run.held.parts), []).append(run)
    return sorted(groups.values(), key=lambda group: (-len(group), -len(group[0].held.keys)))


def _settings(run: Run) -> dict[str, Any]:
    """What the user changed. Where no record says, what the first member has that its preset would not."""
    if "settings" in run.record:
        return {"data": run.record.get("data", "")[:6]} | run.record["settings"]
    with suppress(InputError, KeyError):
        member = run.manifest["members"][0]
        usual = flattened(
            make_plan(run.manifest["preset"], kind=run.schema.kind).members[member["name"]].without(FIXED)
        )
        own = flattened(member["config"])
        return {key: value for key, value in own.items() if usual.get(key) not in (value, None, "auto")}
    return {}


def _entries(runs: Sequence[Run]) -> list[dict[str, Any]]:
    settings = list(map(_settings, runs))
    compared = [own for own in settings if "sources" not in own]
    return [_entry(run, own, compared) for run, own in zip(runs, settings, strict=True)]


def _entry(run: Run, settings: dict[str, Any], compared: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """A blend has no settings of its own, and a model without a record no data, so neither makes those differ."""
    differing = {
        key: value
        for key, value in settings.items()
        if any(other.get(key, value if key == "data" else None) != value for other in compared)
    }
    earlier_card = run.folder / WORK / "reports" / "validation.json"
    validation = run.diagnostics.get("validation") or (read_json(earlier_card) if earlier_card.is_file() else None)
    card = run.diagnostics["score"] if run.is_scored else {}
    return {
        "name": run.record.get("name"),
        "folder": str(run.folder),
        "preset": run.manifest["preset"],
        "held_out": _score(run, card),
        "measures": run.diagnostics["measures"],
        "validation": _score(run, validation),
        "minutes": run.record.get("minutes"),
        "settings": differing,
        "behind": None,
        "aspects": {name: aspect["macro_f1"] for name, aspect in card.get("aspects", {}).items()},
        "curves": {name: folds[0] for name, folds in run.diagnostics.get("curves", {}).items() if folds and folds[0]},
    }


def _group(runs: Sequence[Run]) -> dict[str, Any]:
    leader, entries = runs[0], _entries(runs)
    for run, entry in zip(runs[1:], entries[1:], strict=True):
        entry["behind"] = gain(entry["held_out"], entries[0]["held_out"], leader.resampled - run.resampled)
    return {"measure": task_of(leader.schema).card.measure, "rows": len(leader.held.keys), "runs": entries}


def _studies(folder: Path) -> list[dict[str, Any]]:
    from aspectkit.pipeline.commands._study import default_storage, stored_rounds
    from aspectkit.pipeline.report._study_report import summary

    try:
        return [{"folder": str(folder)} | summary(study) for study in stored_rounds(default_storage(folder))]
    except InputError as error:
        note(f"Left out: {folder}: {error}")
        return []


def leaderboard_of(folders: Sequence[Path]) -> dict[str, Any]:
    """What `--json` prints."""
    runs = find_runs(folders)
    studied = {place.resolve(): place for place in _places(folders) if (place / "study.db").is_file()}
    if not runs and not studied:
        raise InputError(f"{', '.join(map(str, folders))}: no run or study here. Make one with `aspectkit run`.")
    return {
        "groups": [_group(group) for group in ranked_groups(runs)],
        "unscored": [entry for entry in _entries(runs) if entry["held_out"] is None],
        "studies": [study for place in studied.values() for study in _studies(place)],
    }
