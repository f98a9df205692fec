"""The table of kinds of model. A kind is a module, imported on first use, since most need torch."""

from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import Schema
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.models._model import Job, Model, Recipe, Workload
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._search_space import Space

# By kind of labels, and the setting `model`.
KINDS = {
    ("aspects", "neural"): "aspectkit.pipeline.models.aspects._neural",
    ("aspects", "linear"): "aspectkit.pipeline.models.aspects._linear",
    ("aspects", "finetuned"): "aspectkit.pipeline.models.aspects._finetuned",
    ("aspects", "reader"): "aspectkit.pipeline.reader._kind",
    ("labels", "neural"): "aspectkit.pipeline.models.label_sets._neural",
    ("labels", "linear"): "aspectkit.pipeline.models.label_sets._linear",
    ("labels", "wsabie"): "aspectkit.pipeline.models.label_sets._wsabie",
}


class Kind(Protocol):
    """One that can do without labelled rows adds `untrained(job)`, which returns a model and its decision."""

    def check(self, job: Job) -> None:
        """Refuse all that `recipe` or training would. Every member is checked before any is trained."""

    def recipe(self, job: Job) -> Recipe:
        """Does the work that the folds share."""

    def load(self, folder: Path, config: Config, segmenter: Segmenter, schema: Any, device: str) -> Model: ...

    def cost(self, job: Job, words: Workload) -> tuple[float, float]:
        """Roughly: seconds, and bytes on disk."""

    def space(self, preset: str) -> Space:
        """What `tune` searches by default."""


def kind_of_model(schema: Schema, config: Config) -> Kind:
    if (schema.kind, config.model) in KINDS:
        return import_module(KINDS[schema.kind, config.model])
    known = {"aspects": "aspects", "labels": "label sets"}
    made_for = [known[kind] for kind, model in KINDS if model == config.model]
    if not made_for:
        kinds = ", ".join(dict.fromkeys(model for _, model in KINDS))
        raise InputError(f"setting model = {config.model!r}: the kinds of model are {kinds}.")
    raise InputError(
        f"{config.model} is for {made_for[0]}, and this table was read as {known[schema.kind]}. "
        "Name its columns with --labels or --aspects, or choose another --preset."
    )
