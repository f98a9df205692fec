"""Finds the files of a run in a data folder."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.tables._reader import SUFFIXES, kind_of, stem_of

SAMPLE = Path(__file__).resolve().parents[1] / "sample"

_ROLES = {
    "training": r"sentiment_analysis_trainingset|train",
    "validation": r"sentiment_analysis_validationset|valid|val|validation|dev",
    "test": r"sentiment_analysis_test.*|test.*",
    "unlabelled": r"unlabell?ed",
    "sample submission": r"(sample|example)[_ -]?submi(t|ssion)|submi(t|ssion)[_ -]?(sample|example|format)",
}
_SKIPPED = ("cv_folds", "submissions", "runs", "__MACOSX")


@dataclass(frozen=True)
class DataFolder:
    train: Path
    valid: Path | None
    tests: list[Path]
    unlabelled: list[Path]
    sample_submission: Path | None

    @property
    def test_a(self) -> list[Path]:
        return [path for path in self.tests if re.search(r"test[_ -]?a$", stem_of(path).lower())]

    def listing(self) -> list[str]:
        files = [("Training", self.train), ("Validation", self.valid), ("Sample submission", self.sample_submission)]
        files += [("Test", path) for path in self.tests] + [("Unlabelled", path) for path in self.unlabelled]
        return [f"{role} file: {path}" for role, path in files if path]


def find_files(folder: Path) -> DataFolder:
    """Official names count at any depth. Plain names count beside the training file."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. For a single file, use `aspectkit train`.")
    found: dict[str, list[Path]] = {role: [] for role in _ROLES}
    for place, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED and not name.startswith("."))
        for path in (Path(place, name) for name in sorted(names)):
            for role, pattern in _ROLES.items():
                if kind_of(path) in SUFFIXES and re.fullmatch(pattern, stem_of(path).lower()):
                    found[role].append(path)
    if not found["training"]:
        raise InputError(f"{folder}: found neither sentiment_analysis_trainingset.csv nor train.csv.")
    found["training"] = [path for path in found["training"] if path.parent == folder] or found["training"]
    beside = (folder, found["training"][0].parent)
    for role in ("validation", "test", "unlabelled", "sample submission"):
        found[role] = [p for p in found[role] if p.parent in beside or p.name.lower().startswith("sentiment_analysis")]
    stems = [stem_of(path).lower() for path in found["test"]]
    twins = [path for path, stem in zip(found["test"], stems, strict=True) if stems.count(stem) > 1]
    single = {role: found[role] for role in ("training", "validation", "sample submission")}
    for role, paths in (single | {"test": twins}).items():
        if len(paths) > 1:
            raise InputError(f"{folder}: both {paths[0]} and {paths[1]} fit as the same {role} file. Keep one.")
    valid, sample = (next(iter(found[role]), None) for role in ("validation", "sample submission"))
    return DataFolder(found["training"][0], valid, found["test"], found["unlabelled"], sample)


def files_beside(test: Path) -> DataFolder | None:
    """Those of the data folder that a test file lies in, if its training file lies beside it."""
    is_training = (re.fullmatch(_ROLES["training"], stem_of(path).lower()) for path in test.parent.glob("*.*"))
    return find_files(test.parent) if any(is_training) else None
