"""A teacher's probabilities for unlabelled reviews, as extra training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._folds import content_key
from aspectkit.features.labels._schema import UNKNOWN, AspectSchema
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.system._manifest import MANIFEST
from aspectkit.pipeline.system._saved_model import find_model, read_aspect_system
from aspectkit.pipeline.system._system import System
from aspectkit.pipeline.training._passages import (
    Passage,
    cut_passages,
    label_passages,
    passage_texts,
    quickest_member,
    whole_reviews,
)
from aspectkit.support._console import progress
from aspectkit.support._storage import digest, digest_each, digest_files, read_arrays, write_arrays

_REVIEWS_AT_ONCE = 100
_FURTHER_TEXT = 2  # times `distil.characters`


def choose_unlabelled(
    corpus: Corpus, unlabelled: Sequence[str], characters: int, seed: int, long_first: bool = True
) -> list[str]:
    """Reviews that are not labelled, up to the budget. With `long_first`, those as long as the labelled ones lead."""
    seen = {content_key(text) for text in corpus.texts}
    texts = list(dict.fromkeys(text for text in unlabelled if text.strip()))
    usual = np.percentile([len(text) for text in corpus.texts], 10) if long_first else 0
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    chosen = []
    for text in sorted(shuffled, key=lambda text: -min(len(text), usual)):
        if characters <= 0:
            break
        if content_key(text) not in seen:
            chosen.append(text)
            characters -= len(text)
    return chosen


def _taught_rows(schema: AspectSchema, texts: Sequence[str], probabilities: np.ndarray) -> Corpus:
    labels = np.full(probabilities.shape[:2], UNKNOWN)
    return Corpus(schema, tuple(texts), labels, ("",) * len(texts), targets=probabilities)


class Teacher(Protocol):
    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """[N, A, C]"""


@dataclass(frozen=True)
class Teaching:
    """A teacher, the reviews that it is to read, and the folder that keeps what it has read."""

    teacher: Teacher
    schema: AspectSchema
    texts: Sequence[str]
    folder: Path

    def pseudo_labels(self) -> Corpus:
        """Each hundred reviews are cached as soon as the teacher has read them."""
        count = len(self.texts)
        parts = []
        with progress(f"Teacher, {count:,} reviews", count) as report:
            for start in range(0, count, _REVIEWS_AT_ONCE):
                part = self.texts[start : start + _REVIEWS_AT_ONCE]
                if not (file := self.folder / f"{digest(part)}.npz").is_file():
                    write_arrays(file, probabilities=self.teacher.probabilities(part).astype(np.float32))
                parts.append(read_arrays(file)["probabilities"])
                report(start + len(part))
        return _taught_rows(self.schema, self.texts, np.concatenate(parts))


@dataclass(frozen=True)
class PassageTeaching:
    """The teacher reads the unlabelled `texts` and some `labelled` ones, and its quickest member the `further` ones.

    `folder` keeps their probabilities, and `cache` their words' vectors.
    """

    teacher: System
    texts: Sequence[str]
    labelled: Sequence[str]
    further: Sequence[str]
    seed: int
    folder: Path
    cache: Path

    def _taught(self, teacher: System, texts: Sequence[str], passages: Sequence[Passage]) -> Corpus:
        sizes = np.array([len(passage) for passage in passages])
        key = digest(list(teacher.members), digest_each(texts), np.concatenate(passages), sizes)
        if not (file := self.folder / f"{key}.npz").is_file():
            write_arrays(file, probabilities=label_passages(teacher, texts, passages, self.cache))
        return _taught_rows(teacher.schema, passage_texts(passages, texts), read_arrays(file)["probabilities"])

    def _whole(self, texts: Sequence[str]) -> Corpus:
        return replace(self._taught(self.teacher, texts, whole_reviews(texts)), texts=tuple(texts))

    def pseudo_labels(self) -> Corpus:
        return self._whole(self.texts)

    def reviews(self, shortest: float) -> Corpus:
        """Those that the whole teacher has read. It is not trusted with any below the `shortest` length."""
        read = self.pseudo_labels() + self._whole(self.labelled)
        return read.take([row for row, text in enumerate(read.texts) if len(text) >= shortest])

    def passages(self) -> list[Corpus]:
        rng = np.random.default_rng(self.seed)
        readings = (self.teacher, [*self.texts, *self.labelled]), (quickest_member(self.teacher), self.further)
        return [self._taught(reader, texts, cut) for reader, texts in readings if (cut := cut_passages(texts, rng))]


def _sample(texts: Sequence[str], characters: int, seed: int) -> list[str]:
    """About this much of the text."""
    shuffled = [texts[index] for index in np.random.default_rng(seed).permutation(len(texts))]
    return shuffled[: np.cumsum([len(text) for text in shuffled]).searchsorted(characters) + 1]


def open_teaching(
    corpus: Corpus, unlabelled: Sequence[str], config: Config, cache: Path
) -> Teaching | PassageTeaching | None:
    """By the saved model that the settings name, if they name one."""
    if not config.distil.teacher:
        return None
    folder = find_model(Path(config.distil.teacher))
    teacher = read_aspect_system(folder, config.device, "teaching", exact=False)
    if teacher.schema != corpus.schema:
        raise InputError(f"{folder}: the teacher was trained on other aspects or labels than these.")
    characters, seed = config.distil.characters, config.seed
    texts = choose_unlabelled(corpus, unlabelled, characters, seed)
    if not texts:
        raise InputError("a teacher needs reviews that are not in the labelled file. Give some with --unlabelled.")
    kept = cache / f"teacher-{digest_files([folder / MANIFEST])}"
    if config.folds.student != "passages":
        return Teaching(teacher, corpus.schema, texts, kept)
    most = characters * (1 + _FURTHER_TEXT) if len(teacher.members) > 1 else characters
    further = choose_unlabelled(corpus, unlabelled, most, seed)[len(texts) :]
    return PassageTeaching(teacher, texts, _sample(corpus.texts, characters, seed), further, seed, kept, cache)
