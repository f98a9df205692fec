"""`aspectkit label`: a labelled file from a language model."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.labels._description import Description
from aspectkit.features.tables._columns import id_column, text_choice, text_column
from aspectkit.features.tables._table import Table, as_text, fold_name
from aspectkit.features.tables._writers import check_output_name, label_cell, table_writer
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.labelling._endpoint import Endpoint
from aspectkit.pipeline.labelling._labeller import Labelled, Labeller
from aspectkit.pipeline.labelling._replies import ReplyStore
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note
from aspectkit.support._storage import digest_files, refuse_overwriting, workspace

LABELLED_BY = "labelled_by"


def labelled_columns(kept: Sequence[str], description: Description) -> list[str]:
    """`kept` are the input's id and review columns. Its others stay behind, lest `train` take one for an aspect."""
    columns = [*kept, LABELLED_BY]
    for aspect in description.schema.aspects:
        if fold_name(aspect) in map(fold_name, columns):
            raise InputError(f"the aspect {aspect!r} has the name of another column of the result. Rename the aspect.")
        columns.append(aspect)
    return columns


def labelled_cells(review: Labelled, endpoint: Endpoint) -> list[object]:
    """From the review column on."""
    return [review.text, f"model: {endpoint.model}", *map(label_cell, review.labels)]


def label_file(
    source: Path, out: Path, description: Description, endpoint: Endpoint, count: int, settings: Data, dry_run: bool
) -> str:
    """Returns the line to print."""
    check_output_name(out)
    refuse_overwriting(out, source)
    table = open_file(source, settings)
    text = text_column(table, settings.text_column)
    ids = _id_columns(table, text, settings)
    note(f"Reviews: {text_choice(table, text)}")
    columns = labelled_columns([table.columns[index] for index in (*ids, text)], description)
    with workspace(out), closing(ReplyStore(out.parent)) as store:
        _refuse_edited(out, store)
        labeller = Labeller(description, endpoint, store)
        reviews = ((as_text(cells[text]), [cells[index] for index in ids]) for _, cells in table.rows())
        chosen = labeller.choose(reviews, count, table.source)
        if dry_run:
            return labeller.estimate(chosen)
        note(labeller.estimate(chosen))
        labelled = labeller.label(chosen)
        _refuse_edited(out, store)
        aspects = range(len(ids) + 2, len(columns))
        choices = dict.fromkeys(aspects, description.schema.classes)
        with table_writer(out, columns, labels=aspects, choices=choices) as write:
            for review in labelled:
                write([*review.row, *labelled_cells(review, endpoint)])
        store.put(digest_files([out]), "written")
    return (
        f"{len(labelled):,} model-labelled reviews are in {out}. Nobody has checked them: read some before you train."
    )


def _id_columns(table: Table, text: int, settings: Data) -> list[int]:
    found = id_column(table, settings.id_column)
    return [] if found is None or found == text else [found]


def _refuse_edited(out: Path, store: ReplyStore) -> None:
    """Only a file that is still as `label` wrote it may be replaced."""
    if out.exists() and store.get(digest_files([out])) is None:
        raise InputError(
            f"{out}: this exists and may hold your own labels, so it is left alone. Choose another --out in the same "
            "folder, where the replies so far are kept."
        )
