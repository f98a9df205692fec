"""Labelled tables, in any layout, to corpora with one schema."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._aspect_columns import choose_aspects
from aspectkit.features.corpora._candidates import MAX_ASPECTS, MAX_CLASSES, label_of
from aspectkit.features.corpora._fields import named_fields
from aspectkit.features.corpora._label_words import (
    CONFLICT,
    LabelMap,
    fold_label,
    holds_polarities,
    map_labels,
    map_onto,
)
from aspectkit.features.corpora._layout import Layout, Reading, model_labelled
from aspectkit.features.corpora._opinion_layouts import find_opinions
from aspectkit.features.corpora._opinions import OpinionPart, opinion_part
from aspectkit.features.corpora._part import Part
from aspectkit.features.corpora._reviews import read_reviews
from aspectkit.features.corpora._wide import wide_part
from aspectkit.features.labels._schema import NEGATIVE, OFFICIAL, UNKNOWN, AspectSchema
from aspectkit.features.tables._columns import id_choice, id_column, text_choice, text_column
from aspectkit.features.tables._table import Table, fold_name

_ZERO_AND_ONE = (
    "the polarities are 0 and 1, where 0 could be negative, neutral or not mentioned. "
    'Say which, as in --classes "0=negative,1=positive".'
)


def find_text(table: Table, layout: Layout, remembered: str | None = None, needed: bool = True) -> int | None:
    """A file that is only scored need not have its reviews. Then a column of label words is not taken for them."""
    if needed:
        return text_column(table, layout.text_column, remembered)
    try:
        text = text_column(table, layout.text_column, remembered)
    except InputError:
        return None
    return None if holds_polarities(Counter(map(label_of, table.sample[text]))) else text


def read_part(table: Table, text: int | None, layout: Layout, expected: Sequence[str] = ()) -> Part:
    """A table in its own layout. If it has a column for each aspect, those must be the `expected` ones, if any."""
    table.refuse_empty()
    has_expected = bool(expected) and all(table.find(aspect) is not None for aspect in expected)
    opinions = None if has_expected and len(expected) > 1 else find_opinions(table, text, layout)
    if opinions:
        names_place = named_fields(layout) or any(table.find(name) in opinions.columns for name in layout.aspects or ())
        return opinion_part(table, text, opinions, layout, None if names_place else layout.aspects)
    ids = id_column(table, layout.id_column)
    aspects = tuple(expected or layout.aspects or ())
    account = []
    if not aspects:
        aspects, runners_up = choose_aspects(table, {text, ids})
        if runners_up:
            account.append(f"Runner-up, not learnt unless --aspects names it: {'; '.join(runners_up)}")
    return wide_part(table, read_reviews(table, text, ids), aspects, account)


def map_parts(parts: Sequence[Part], layout: Layout) -> LabelMap:
    """One list of classes for the labels of all `parts`."""
    first = parts[0]
    source = first.table.source
    official = set(first.aspects) <= set(OFFICIAL.aspects)
    mapping = map_labels(_spellings(parts), official, layout.classes)
    names = ", ".join(first.table.columns[column] for column in first.columns)
    if not 1 < len(mapping.classes) <= MAX_CLASSES + 1:
        raise InputError(
            f"{source}: the columns {names} hold {len(mapping.classes) - 1} different labels "
            f'besides "not mentioned", and there must be 1 to {MAX_CLASSES}. Is this the labelled file?'
        )
    if isinstance(first, OpinionPart) and not layout.classes and mapping.numbers.keys() == {"0", "1"}:
        raise InputError(f"{source}: {_ZERO_AND_ONE}")
    return mapping


def _spellings(parts: Sequence[Part]) -> Counter[str]:
    return sum((part.spellings() for part in parts), Counter())


def read_labelled(tables: Sequence[Table], layout: Layout, needs_text: bool = True, learnt: int = 1) -> Reading:
    """The aspects come from the first `learnt` tables, and the classes from all of them."""
    for table in tables:
        table.refuse_empty()
    text = find_text(tables[0], layout, needed=needs_text)
    text_name = "" if text is None else tables[0].columns[text]
    first = read_part(tables[0], text, layout)
    parts = [first]
    for table in tables[1:]:
        parts.append(read_part(table, find_text(table, layout, text_name, needs_text), layout, first.aspects))
    aspects = _joined_aspects(parts[:learnt])
    mapping = map_parts(parts, layout)
    schema = AspectSchema(aspects, mapping.classes, mapping.meanings)

    account = _column_lines(
        first, text, [f"Aspects ({len(aspects)}): {', '.join(aspects)}", *_label_lines(parts, mapping, layout)]
    )
    corpora = []
    for part in parts:
        encoded = part.encode(mapping, layout.blank)
        corpora.append(part.reviews.corpus(schema, encoded.arranged(aspects)))
        account += [*encoded.account, *_part_lines(part, aspects)]
    return Reading(corpora, text_name, account)


def read_in_schema(tables: Sequence[Table], schema: AspectSchema, layout: Layout) -> Reading:
    """In a model's aspects and classes. An aspect is known by its name or a title; one that a file lacks is unknown."""
    names = {aspect: (aspect, *schema.titles.get(aspect, {}).values()) for aspect in schema.aspects}
    places = {fold_name(name): place for place, aspect in enumerate(names) for name in names[aspect]}
    mapping = map_onto(schema, layout.classes)
    corpora = []
    account = []
    text_name = ""
    for table in tables:
        text = text_column(table, layout.text_column, text_name)
        text_name = text_name or table.columns[text]
        columns = [name for name in table.columns if fold_name(name) in places and name != table.columns[text]]
        part = read_part(table, text, layout, () if layout.aspects else columns)
        _refuse_unlike(part, schema, layout, places)
        encoded = part.encode(mapping, layout.blank)
        labels = np.full((len(part.reviews), len(names)), UNKNOWN)
        found = {places[key]: column for column, key in enumerate(map(fold_name, part.aspects)) if key in places}
        labels[:, list(found)] = encoded.labels[:, list(found.values())]
        corpora.append(part.reviews.corpus(schema, labels))
        account += [*_column_lines(part, text, []), *encoded.account, *_part_lines(part, list(places))]
        if missing := [aspect for place, aspect in enumerate(names) if place not in found]:
            account.append(f"{table.source}: no labels for {', '.join(missing)}")
    return Reading(corpora, text_name, account)


def _refuse_unlike(part: Part, schema: AspectSchema, layout: Layout, known: Collection[str]) -> None:
    source = part.table.source
    if not any(fold_name(aspect) in known for aspect in part.aspects):
        raise InputError(
            f"{source}: none of its aspects ({', '.join(part.aspects)}) is among the model's "
            f"({', '.join(schema.aspects)}). Use the same names in both."
        )
    if set(map(fold_label, part.spellings())) == {"0", "1"} and NEGATIVE in schema.meanings and not layout.classes:
        raise InputError(f"{source}: {_ZERO_AND_ONE}")


def _joined_aspects(parts: Sequence[Part]) -> tuple[str, ...]:
    """Where the first table has a column for each aspect, nothing is known of any others in its reviews."""
    first = parts[0]
    aspects = list(first.aspects)
    if isinstance(first, OpinionPart):
        for part in parts[1:]:
            aspects += lacking_from(aspects, part.aspects)
    if not 0 < len(set(map(fold_name, aspects))) == len(aspects) <= MAX_ASPECTS:
        raise InputError(f"{first.table.source}: there must be 1 to {MAX_ASPECTS} aspects, each named once.")
    return tuple(aspects)


def lacking_from(known: Sequence[str], aspects: Sequence[str]) -> list[str]:
    keys = set(map(fold_name, known))
    return [aspect for aspect in aspects if fold_name(aspect) not in keys]


def _column_lines(part: Part, text: int | None, on_labels: list[str]) -> list[str]:
    lines = [] if text is None else [f"Reviews: {text_choice(part.table, text)}"]
    if part.reviews.ids:
        lines.append(f"Ids: {id_choice(part.table, part.reviews.id_name)}")
    lines += [*on_labels, *part.account]
    names = (name for index, name in enumerate(part.table.columns) if index != text and index not in part.columns)
    if others := [name for name in names if name and name != part.reviews.id_name]:
        lines.append(f"Other columns, not learnt: {', '.join(others)}")
    return lines


def _label_lines(parts: Sequence[Part], mapping: LabelMap, layout: Layout) -> list[str]:
    spellings = _spellings(parts)
    meanings = []
    for number, (word, meaning) in enumerate(zip(mapping.classes, mapping.meanings, strict=True)):
        written = sorted(spelling for spelling in spellings if mapping.numbers.get(fold_label(spelling)) == number)
        if word:
            meanings.append(f"{' or '.join(written) or word} = {meaning or 'a class of its own'}")
    if isinstance(parts[0], OpinionPart):
        meanings.append("no opinion = not mentioned")
    elif any(not fold_label(spelling) for spelling in spellings):
        meanings.append("blank = not mentioned" if layout.blank == "absent" else "blank = unknown")
    lines = [f"Labels: {'; '.join(meanings)}"]
    for word, meaning in zip(mapping.classes, mapping.meanings, strict=True):
        if fold_label(word) in CONFLICT and not meaning:
            count = sum(spellings[spelling] for spelling in spellings if fold_label(spelling) == fold_label(word))
            lines.append(f"{count:,} label(s) say {word!r}: a mention that counts as neither praise nor a complaint")
    return lines


def _part_lines(part: Part, aspects: Sequence[str]) -> list[str]:
    source = part.table.source
    lines = model_labelled(part.table)
    if unlearnt := lacking_from(aspects, part.aspects):
        lines.append(f"{source}: left out, as training has no such aspects: {', '.join(unlearnt)}")
    if groups := part.reviews.groups:
        lines.append(f"{source}: the texts are parts of {len(set(groups) - {''}):,} reviews, each kept in one fold")
    return lines
