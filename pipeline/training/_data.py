"""The files for training, read in the schema of the description or the teacher where there is one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aspectkit.features.labels._description import Description
from aspectkit.pipeline.data._loading import File, TrainingData, read_files
from aspectkit.pipeline.settings._presets import Plan
from aspectkit.pipeline.system._saved_model import read_schema
from aspectkit.pipeline.tasks._choice import require_aspects


def read_for(
    plan: Plan,
    train: Sequence[File],
    valid: File | None = None,
    unlabelled: Sequence[File] = (),
    description: Description | None = None,
    test_a: Sequence[File] = (),
) -> TrainingData:
    schema = description.schema if description else None
    if teacher := plan.config.distil.teacher:
        refusal = f"{teacher}: this model gives label sets, and teaching is for models of aspects."
        schema = require_aspects(read_schema(Path(teacher)), refusal)
    return replace(read_files(train, valid, unlabelled, plan.config.data, test_a, schema), description=description)
