"""A labelled file's aspects and labels, as those of a description."""

from dataclasses import replace
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.labels._corpus import Corpus
from aspectkit.features.labels._description import Aspect, Description
from aspectkit.features.labels._schema import MEANINGS, UNKNOWN, AspectSchema
from aspectkit.features.tables._table import fold_name
from aspectkit.support._console import note


def _column(aspect: Aspect, given: AspectSchema) -> int | None:
    columns = {fold_name(name): number for number, name in enumerate(given.aspects)}
    names = map(fold_name, (aspect.name, *aspect.titles.values()))
    return next((columns[name] for name in names if name in columns), None)


def _class_numbers(given: AspectSchema, source: str) -> np.ndarray:
    """For each class of the file, the description's; and last UNKNOWN, so that an unknown label stays so."""
    others = [word for word, meaning in zip(given.classes, given.meanings, strict=True) if not meaning]
    if len(others) == len(given.classes) - 1:
        raise InputError(
            f"{source}: a description needs labels that mean positive, neutral or negative, and these are "
            f'{", ".join(others)}. Say what they mean, as in --classes "{others[0]}=positive,...".'
        )
    if others:
        note(f"Warning: {', '.join(others)} means none of positive, neutral and negative, so those cells are unknown.")
    return np.array([*(MEANINGS.index(meaning) if meaning else UNKNOWN for meaning in given.meanings), UNKNOWN])


def as_described(corpus: Corpus[Any], description: Description) -> Corpus:
    """An aspect is known by its name or a title. One that the file lacks is unknown in each of its rows."""
    given = corpus.schema
    source = corpus.places[0].rpartition(", row")[0] or corpus.places[0]
    if not isinstance(given, AspectSchema):
        raise InputError(f"{source}: these are label sets, and a description is for aspects.")
    columns = {aspect.name: _column(aspect, given) for aspect in description.aspects}
    extra = [name for number, name in enumerate(given.aspects) if number not in columns.values()]
    if len(extra) == len(given.aspects):
        raise InputError(
            f"{source}: none of its aspects ({', '.join(extra)}) is in the description ({', '.join(columns)}). "
            "Use the same names in both."
        )
    if extra:
        note(f"Warning: the description lacks {', '.join(extra)}, so those labels are not learnt.")
    if missing := [name for name, column in columns.items() if column is None]:
        note(f"Warning: {source} has no labels for {', '.join(missing)}, so the model's score says nothing of those.")
    numbers = _class_numbers(given, source)
    labels = np.full((len(corpus), len(columns)), UNKNOWN)
    for place, column in enumerate(columns.values()):
        if column is not None:
            labels[:, place] = numbers[corpus.labels[:, column]]
    return replace(corpus, schema=description.schema, labels=labels)
