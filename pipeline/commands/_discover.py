"""`aspectkit discover`: a description file from the reviews themselves."""

from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.labels._description import write_description
from aspectkit.features.tables._columns import reviews, text_choice, text_column
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.discovery._discovery import Discovery, discover_aspects
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import note
from aspectkit.support._storage import refuse_overwriting


def refuse_existing(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out}: this exists and may hold your edits, so it is left alone. Choose another name.")


def discover_file(source: Path, out: Path, settings: Data) -> Discovery:
    refuse_overwriting(out, source)
    refuse_existing(out)
    table = open_file(source, settings)
    column = text_column(table, settings.text_column)
    note(f"Reviews: {text_choice(table, column)}")
    discovery = discover_aspects(reviews(table, column), table.source, table.columns)
    write_description(discovery.description, out, discovery.comments)
    return discovery
