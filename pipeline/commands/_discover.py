"""`aspectkit discover`: a description file from the reviews, from another description, or from both."""

from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.labels._description import read_description
from aspectkit.features.tables._columns import reviews, text_choice, text_column
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.discovery._discovery import Discovery, discover_aspects
from aspectkit.pipeline.settings._config import Config
from aspectkit.support._console import note
from aspectkit.support._outputs import OutputFiles


def discover_file(source: Path | None, describe: str | None, out: Path, config: Config) -> Discovery:
    output = OutputFiles(out, inputs=[source, Path(describe) if describe else None])
    given = None if describe is None else read_description(describe)
    if source:
        table = open_file(source, config.data)
        column = text_column(table, config.data.text_column)
        note(f"Reviews: {text_choice(table, column)}")
        discovery = discover_aspects(reviews(table, column), table.source, table.columns, given, config.vectors.encoder)
    elif given:
        discovery = Discovery(given.aspects)
    else:
        raise InputError("give a file of reviews, or --describe with a description to copy, or both.")
    discovery.write(output)
    return discovery
