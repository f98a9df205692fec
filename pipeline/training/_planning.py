"""Resolves a plan, once the data are read."""

from aspectkit.features.labels._schema import AspectSchema
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.settings._presets import Plan, make_plan
from aspectkit.pipeline.training._auto import Situation, advice, choose
from aspectkit.support._console import note


def resolve(plan: Plan, data: TrainingData) -> Plan:
    """The plan as its preset is meant for these data."""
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
