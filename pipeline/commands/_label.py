"""`aspectkit label`: a labelled file from a language model."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.corpora._candidates import LABELLED_BY
from aspectkit.features.labels._description import Description
from aspectkit.features.tables._columns import id_column, text_choice, text_column
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._table import fold_name
from aspectkit.features.tables._writers import check_output_name, label_cell, table_writer
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.llm._endpoint import Endpoint
from aspectkit.pipeline.llm._labeller import Labelled, Labeller
from aspectkit.pipeline.llm._replies import ReplyStore
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import digest_files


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
    table = open_file(source, settings)
    text = text_column(table, settings.text_column)
    ids = [index for index in [id_column(table, settings.id_column)] if index is not None and index != text]
    note(f"Reviews: {text_choice(table, text)}")
    columns = labelled_columns([table.columns[index] for index in (*ids, text)], description)
    with closing(ReplyStore(out.parent)) as store:
        earlier = out.is_file() and store.get(digest_files([out])) is not None  # release 0.3 recorded its files there
        output = OutputFiles(out, inputs=[source], earlier=earlier)
        labeller = Labeller(description, endpoint, store)
        reviews = ((review_text(cells[text]), [cells[index] for index in ids]) for _, cells in table.rows())
        chosen = labeller.choose(reviews, count, table.source)
        if dry_run:
            return labeller.estimate(chosen)
        note(labeller.estimate(chosen))
        with output.replacing() as (draft,):
            labelled = labeller.label(chosen)
            aspects = range(len(ids) + 2, len(columns))
            choices = dict.fromkeys(aspects, description.schema.classes)
            with table_writer(draft, columns, choices=choices) as write:
                for review in labelled:
                    write([*review.row, *labelled_cells(review, endpoint)])
    return (
        f"{len(labelled):,} model-labelled reviews are in {out}. Nobody has checked them: read some before you train."
    )
