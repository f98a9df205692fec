"""Resolves a plan, once the data are read."""

from pathlib import Path

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.settings._presets import Plan, make_plan
from aspectkit.pipeline.training._auto import Situation, advice, choose
from aspectkit.pipeline.training._passages import gives_passages
from aspectkit.support._console import note


def _with_student(plan: Plan) -> Plan:
    """Passages came with edition 5, and not every teacher can give them."""
    config = plan.config
    if config.folds.student != "passages":
        return plan
    can_learn = plan.edition >= 5 and config.merges_into_clauses and not config.members
    if can_learn and config.distil.teacher and gives_passages(Path(config.distil.teacher)):
        return plan
    return plan.changed({"folds.student": "same"})


def resolve(plan: Plan, data: TrainingData) -> Plan:
    """The plan as its preset is meant for these data."""
    plan = _with_student(plan)
    resolved = make_plan(plan.preset, plan.settings, data.train.schema.kind, plan.edition)
    if resolved.preset != plan.preset:
        note(f"On label sets, the preset {plan.preset} is {resolved.preset}")
    if not isinstance(data.train.schema, AspectSchema) or not len(data.train):
        return resolved
    taught = not data.checked or data.train.targets is not None or resolved.config.distil.teacher
    if resolved.preset == "auto":
        resolved = choose(resolved, Situation.of(resolved.config, data))
        for line in resolved.choice:
            note(line)
    elif resolved.preset == "fast" and not taught:
        hint = advice(Situation.of(resolved.config, data))
        if hint:
            note(hint)
    return resolved
