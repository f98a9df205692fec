"""The form of a competition's submissions: columns, layout and label words, from its sample or its training file."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from aspectkit.errors import InputError
from aspectkit.features.corpora._label_words import KNOWN, fold_label
from aspectkit.features.corpora._labelled import find_text
from aspectkit.features.labels._schema import ABSENT, MEANINGS, AspectSchema
from aspectkit.features.tables._columns import id_column
from aspectkit.features.tables._decoding import blocks
from aspectkit.features.tables._joining import is_joined
from aspectkit.features.tables._reader import kind_of, open_table
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.pipeline.data._data_folder import DataFolder
from aspectkit.pipeline.data._loading import layout_of, open_file
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note

# A sample often shows one label throughout. The others are those that go with it, in the order of MEANINGS.
_WORD_FAMILIES = (
    ("-2", "-1", "0", "1"),
    ("not mentioned", "negative", "neutral", "positive"),
    ("none", "neg", "neu", "pos"),
    ("未提及", "差评", "中评", "好评"),
    ("未提及", "负面", "中性", "正面"),
    ("未提及", "负向", "中性", "正向"),
    ("未提及", "消极", "中性", "积极"),
)


class UnknownForm(InputError):
    """A sample submission that cannot be imitated."""


@dataclass(frozen=True)
class Form:
    """`id`, `text`, `aspect` and `label` are column numbers. `words` has the label to write for each class.

    A wide form has a column for each aspect. A long one has the columns `aspect` and `label`, and a row for each
    mention, or with `lists_all` for every aspect. With `always_mentions`, it has no review without a mention.
    With a `joiner`, the aspect stands after the id in that column, as in `7_taste`.
    """

    schema: AspectSchema
    columns: tuple[str, ...]
    words: tuple[str, ...]
    id: int | None = 0
    text: int | None = 1
    aspect: int | None = None
    label: int | None = None
    joiner: str = ""
    lists_all: bool = False
    always_mentions: bool = False
    first_id: str = field(default="", compare=False)  # the sample's, which shows where the ids come from
    suffix: str = ".csv"
    bom: bool = True
    source: Path | None = field(default=None, compare=False)

    @classmethod
    def plain(cls, schema: AspectSchema) -> "Form":
        """That of AI Challenger 2018, with this schema's aspects."""
        return cls(schema, ("id", "content", *schema.aspects), schema.classes)

    @property
    def label_columns(self) -> dict[int, int | None]:
        """Each with the number of its aspect, which a long form's lacks."""
        if self.label is not None:
            return {self.label: None}
        aspects = {fold_name(aspect): number for number, aspect in enumerate(self.schema.aspects)}
        return {column: aspects[name] for column, name in enumerate(map(fold_name, self.columns)) if name in aspects}

    @property
    def other_columns(self) -> dict[int, str]:
        taken = {self.id, self.text, self.aspect, *self.label_columns}
        return {column: name for column, name in enumerate(self.columns) if column not in taken}

    def completed(self, labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Where every review must mention something, one that does not gets its likeliest mention."""
        silent = np.flatnonzero((labels == ABSENT).all(1) & self.always_mentions)
        mentions = probabilities[silent, :, ABSENT + 1 :]
        aspects = mentions.max(-1).argmax(-1)
        labels = labels.copy()
        labels[silent, aspects] = mentions.argmax(-1)[np.arange(len(silent)), aspects] + 1
        return labels

    def rows(self, cells: dict[int | None, Any], labels: Sequence[int]) -> Iterator[list[Any]]:
        """Those of one review. `cells` are what it has in the columns that hold no labels."""
        if self.aspect is None:
            answers = [{column: self.words[labels[aspect or 0]] for column, aspect in self.label_columns.items()}]
        else:
            given = [pair for pair in zip(self.schema.aspects, labels, strict=True) if pair[1] or self.lists_all]
            start = f"{cells[self.id]}{self.joiner}" if self.joiner else ""
            answers = [{self.aspect: start + aspect, self.label or 0: self.words[label]} for aspect, label in given]
        for answer in answers or [{}]:
            yield [answer.get(column, cells.get(column, "")) for column in range(len(self.columns))]


def _filled(table: Table, column: int) -> set[str]:
    return {cell.strip() for cell in table.sample[column]} - {""}


def _long_columns(table: Table, schema: AspectSchema, training: Form | None) -> tuple[int, int] | None:
    """Those of the aspect and of its label: as the training file names them, or else by what they hold."""
    if training and training.aspect is not None and training.label is not None:
        aspect, label = (table.find(training.columns[column]) for column in (training.aspect, training.label))
        if aspect is not None and label is not None:
            return aspect, label
    columns = [column for column in range(len(table.columns)) if column != id_column(table)]
    filled = {column: cells for column in columns if (cells := _filled(table, column))}
    names, classes = set(map(fold_name, schema.aspects)), set(map(fold_label, schema.classes))
    aspects = [column for column, cells in filled.items() if set(map(fold_name, cells)) <= names]
    labels = [column for column, cells in filled.items() if set(map(fold_label, cells)) <= classes | KNOWN.keys()]
    return (aspects[0], labels[0]) if aspects and labels else None


def _layout(table: Table, schema: AspectSchema, settings: Data, training: Form | None = None) -> Form | None:
    """With the training file's label words. None if the table is neither wide nor long."""
    columns = tuple(name for name in table.columns if not is_joined(table, name))
    form = Form(schema, columns, schema.classes, source=Path(table.source))
    if len(form.label_columns) < len(schema.aspects) and (long := _long_columns(table, schema, training)):
        aspects = [as_text(cells[long[0]]).strip() for _, cells in table.rows()]
        count = len(schema.aspects)
        lists_all = bool(aspects) and all(
            len(set(aspects[n : n + count])) == count for n in range(0, len(aspects), count)
        )
        always = training.always_mentions if training and training.aspect is not None else all(aspects)
        form = replace(
            form, aspect=long[0], label=long[1], lists_all=lists_all, always_mentions=always and not lists_all
        )
    elif len(form.label_columns) < (1 if training else len(schema.aspects)):
        return None
    ids = table.find(settings.id_column or "")
    if training:  # a sample's reviews are often blank, so they are known by their column's name
        text = table.find(training.columns[training.text]) if training.text is not None else None
    else:
        text = find_text(table, layout_of(settings), needed=False)
    text = text if text is not None and text < len(columns) else None
    form = replace(form, id=id_column(table) if ids is None else ids, text=text)
    if form.id is None and (training or form.aspect is not None):  # where ids repeat, or have a name of their own
        named = [column for column, name in form.other_columns.items() if training or fold_name(name).endswith("id")]
        return replace(form, id=min(named, default=None))
    return form


def _melted(sample: Table, schema: AspectSchema) -> Form | None:
    """Two columns, with a row for every review and aspect, as Kaggle asks for several labels."""
    names = "|".join(map(re.escape, schema.aspects))
    if len(sample.columns) != 2 or not (row := re.fullmatch(rf"(.+?)([\W_])({names})", "".join(sample.sample[0][:1]))):
        return None
    form = Form(schema, sample.columns, schema.classes, text=None, aspect=0, label=1, source=Path(sample.source))
    return replace(form, first_id=row[1], joiner=row[2], lists_all=True)


def _words(sample: Table, form: Form) -> tuple[str, ...]:
    """The label for each class, as the sample writes it or would."""
    schema = form.schema
    shown = sorted({word for column in form.label_columns for word in _filled(sample, column)})
    folded = set(map(fold_label, shown))
    if folded <= set(map(fold_label, schema.classes)):
        return schema.classes
    if not folded <= KNOWN.keys() or not all(schema.meanings):
        if len(shown) == 1:  # a placeholder, such as "?"
            return schema.classes
        raise UnknownForm(
            f"{sample.source}: its labels ({', '.join(shown[:6])}) cannot be matched with the training file's "
            f"({', '.join(schema.class_names)})."
        )
    family = max(_WORD_FAMILIES, key=lambda words: len(folded.intersection(words)))
    case = str.upper if shown[0].isupper() else str.capitalize if shown[0][0].isupper() else str
    words = dict(zip(MEANINGS, map(case, family), strict=True))
    if any("" in sample.sample[column] for column in form.label_columns):
        words[MEANINGS[ABSENT]] = ""
    words |= {KNOWN[fold_label(word)]: word for word in shown}
    return tuple(words[meaning] for meaning in schema.meanings)


def find_form(schema: AspectSchema, training: Path | None, sample: Path | None, settings: Data) -> Form:
    """The sample submission's; without one, the training file's; and the plain one where that is no flat table."""
    form = (training and _layout(open_file(training, settings), schema, settings)) or Form.plain(schema)
    if not sample:
        return form
    table = open_table(sample, encoding=settings.encoding)
    if not (own := _melted(table, schema) or _layout(table, schema, settings, form)):
        raise UnknownForm(
            f"{sample}: it has neither a column for each aspect, nor one of aspects and one of labels, so no "
            f"submission can take its form. The aspects are {', '.join(schema.aspects)}."
        )
    trained_on = set(map(fold_name, form.columns))
    if unknown := [name for name in own.other_columns.values() if fold_name(name) not in trained_on]:
        raise UnknownForm(f"{sample}: the training file has no column {unknown[0]!r}, so nothing can fill it.")
    return replace(
        own,
        words=_words(table, own),
        first_id=own.first_id or ("" if own.id is None else "".join(table.sample[own.id][:1])),
        suffix=kind_of(sample) if kind_of(sample) in (".tsv", ".jsonl", ".xlsx") else ".csv",
        bom=next(blocks(sample), b"").startswith(codecs.BOM_UTF8),
    )


def form_to_write(schema: AspectSchema, files: DataFolder, settings: Data) -> Form:
    """An unknown sample stops no run, whose answers are still worth having. `check` refuses them."""
    try:
        return find_form(schema, files.train, files.sample_submission, settings)
    except UnknownForm as error:
        note(f"Warning: {error} The submissions take the training file's form, and must be converted.")
        return find_form(schema, files.train, None, settings)
