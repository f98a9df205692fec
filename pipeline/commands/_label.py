"""`aspectkit label`: a labelled file from a language model."""

from contextlib import closing
from pathlib import Path

from aspectkit.features.labels._description import read_description
from aspectkit.features.tables._columns import id_column, text_choice, text_column
from aspectkit.features.tables._plain_text import review_text
from aspectkit.features.tables._writers import check_output_name, table_writer
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.llm._endpoint import Endpoint
from aspectkit.pipeline.llm._labeller import Labeller
from aspectkit.pipeline.llm._replies import ReplyStore
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note
from aspectkit.support._outputs import OutputFiles
from aspectkit.support._storage import digest_files


def label_file(
    source: Path, out: Path, describe: str, endpoint: Endpoint, count: int, settings: Data, dry_run: bool
) -> str:
    """Returns the line to print."""
    check_output_name(out)
    description = read_description(describe)
    table = open_file(source, settings)
    text = text_column(table, settings.text_column)
    ids = [] if (found := id_column(table, settings.id_column)) is None or found == text else [found]
    note(f"Reviews: {text_choice(table, text)}")
    with closing(ReplyStore(out.parent)) as store:
        earlier = out.is_file() and store.get(digest_files([out])) is not None  # release 0.3 recorded its files there
        output = OutputFiles(out, inputs=[source], earlier=earlier)
        labeller = Labeller(description, endpoint, store, [table.columns[index] for index in (*ids, text)])
        reviews = ((review_text(cells[text]), [cells[index] for index in ids]) for _, cells in table.rows())
        chosen = labeller.choose(reviews, count, table.source)
        if dry_run:
            return labeller.estimate(chosen)
        choices = dict.fromkeys(range(len(ids) + 2, len(labeller.columns)), description.schema.classes)
        with output.replacing() as (draft,):
            labelled = labeller.label(chosen)
            with table_writer(draft, labeller.columns, choices=choices) as write:
                for review, cells in labelled.items():
                    write([*chosen[review], *cells])
    return f"{len(labelled):,} model-labelled reviews are in {out}. Nobody has checked them: read some first."
