"""The table of tasks."""

from typing import Any

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import AspectSchema, Schema
from aspectkit.pipeline.tasks._card import Card
from aspectkit.pipeline.tasks._task import Task
from aspectkit.pipeline.tasks.aspects._task import AspectTask
from aspectkit.pipeline.tasks.label_sets._task import LabelSetTask

_TASKS: dict[str, type[Task[Any]]] = {"aspects": AspectTask, "labels": LabelSetTask}


def task_of(schema: Schema) -> Task[Any]:
    return _TASKS[schema.kind](schema)


def card_of(scores: dict[str, Any]) -> Card:
    return next(task.card(scores) for kind, task in _TASKS.items() if kind in scores)


def require_aspects(schema: Schema, refusal: str) -> AspectSchema:
    """For the commands that label sets do not have."""
    if not isinstance(schema, AspectSchema):
        raise InputError(refusal)
    return schema
