"""The Python functions `discover` and `label`."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from aspectkit.features.labels._description import read_description
from aspectkit.features.tables import _columns
from aspectkit.pipeline.api._predictor import FilePath, review_texts
from aspectkit.pipeline.data._loading import open_file
from aspectkit.pipeline.discovery._discovery import discover_aspects
from aspectkit.pipeline.llm._endpoint import Endpoint
from aspectkit.pipeline.llm._labeller import Labeller
from aspectkit.pipeline.llm._replies import ReplyStore
from aspectkit.pipeline.settings._config import Data
from aspectkit.support._console import silenced
from aspectkit.support._outputs import OutputFiles


def _read(reviews: pd.DataFrame | FilePath | Iterable[str], named: str | None) -> tuple[pd.Series, tuple[str, ...]]:
    """The texts, under their index and their column's name; and the names of all the columns."""
    if isinstance(reviews, str | os.PathLike):
        table = open_file(Path(reviews), Data(text_column=named))
        column = _columns.text_column(table, named)
        return pd.Series(_columns.reviews(table, column), name=table.columns[column], dtype=object), table.columns
    if isinstance(reviews, pd.DataFrame):
        return review_texts(reviews, named), tuple(map(str, reviews.columns))
    return review_texts(reviews).rename("text"), ("text",)


def discover(
    reviews: pd.DataFrame | FilePath | Iterable[str],
    *,
    out: FilePath | None = None,
    describe: str | Path | None = None,
    text_column: str | None = None,
    encoder: FilePath | None = None,
) -> pd.DataFrame:
    """Propose aspects, as `aspectkit discover` does: a row for each, by name, with its `share`, `words` and `examples`.

    With `describe`, they are those that this description lacks. `out` is a description file to write, with all of them.
    """
    inputs = [Path(path) for path in (reviews, describe) if isinstance(path, str | os.PathLike)]
    output = None if out is None else OutputFiles(Path(out), inputs=inputs)
    given = None if describe is None else read_description(describe)
    texts, columns = _read(reviews, text_column)
    with silenced():
        discovery = discover_aspects(texts, columns=columns, given=given, encoder=str(encoder) if encoder else None)
    if output:
        discovery.write(output)
    rows = [(p.aspect.name, p.share, list(p.aspect.words), list(p.examples)) for p in discovery.proposals]
    return pd.DataFrame(rows, columns=["aspect", "share", "words", "examples"]).set_index("aspect")


def label(
    reviews: pd.DataFrame | FilePath | Iterable[str],
    *,
    describe: str | Path,
    llm: str,
    llm_model: str,
    count: int = 200,
    text_column: str | None = None,
    concurrency: int = 4,
    timeout: float = 120,
    max_tokens: int = 4096,
    extra_body: Mapping[str, Any] | None = None,
    cache: FilePath = ".",
    verbose: bool = True,
) -> pd.DataFrame:
    """Have the endpoint at the URL `llm` label `count` reviews, as `aspectkit label` does. `fit` takes the result.

    The rows keep their index. Replies are kept in the folder `cache`, so that none is paid for twice.
    """
    description = read_description(describe)
    endpoint = Endpoint(llm, llm_model, concurrency, timeout, max_tokens, extra_body or {})
    with silenced(not verbose), endpoint.client, closing(ReplyStore(Path(cache))) as store:
        texts, _ = _read(reviews, text_column)
        labeller = Labeller(description, endpoint, store, [str(texts.name)])
        chosen = labeller.choose(zip(texts, range(len(texts)), strict=True), count, "the reviews")
        labelled = labeller.label(chosen)
    return pd.DataFrame(labelled.values(), texts.index[[chosen[text] for text in labelled]], labeller.columns)
