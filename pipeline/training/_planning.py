"""Resolves a plan, once the data are read."""

from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.settings._presets import Plan, make_plan
from aspectkit.support._console import note


def resolve(plan: Plan, data: TrainingData) -> Plan:
    """The plan as its preset is meant for these data."""
    resolved = make_plan(plan.preset, plan.settings, data.train.schema.kind)
    if resolved.preset != plan.preset:
        note(f"On label sets, the preset {plan.preset} is {resolved.preset}")
    return resolved
