"""The choice of what a preset trains, once the data are read."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import AspectSchema
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.encoders._cost import count_pieces
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import DEFAULT, Plan, Settings, make_plan
from aspectkit.pipeline.system._manifest import peek_manifest
from aspectkit.pipeline.system._saved_model import find_model
from aspectkit.pipeline.training._auto import Situation, choose
from aspectkit.support._console import note

_MOST_READ_PIECES = 2_000_000  # about a quarter of an hour of the reader on one core
# Whoever sets one of these has a network over word vectors in mind.
_OF_FAST = {"model", "members", "text", "vectors", "elmo", "bert", "network", "decoder", "loss", "training", "upsample"}


def _default_preset(plan: Plan, data: TrainingData) -> str:
    """On all but long Chinese reviews, a pretrained encoder is 0.08 to 0.28 of F1 ahead of `fast` (docs/domains.md)."""
    if data.description:
        return "reader"
    if plan.config.distil.teacher or not data.train or plan.settings.keys() & _OF_FAST:
        return "fast"
    if "merge" in plan.settings.get("folds", {}) or Situation.of(plan.config, data).suits_fast:
        return "fast"
    if not find_spec("transformers"):
        note("Hint: on reviews like these, a pretrained encoder is clearly more accurate. Install the bert extra.")
        return "fast"
    return "auto"


def _is_too_much_to_read(texts: Sequence[str], config: Config) -> bool:
    """For an encoder. Teaching a student has it read twice `distil.characters`, and must save at least as much."""
    return count_pieces(texts) > _MOST_READ_PIECES and sum(map(len, texts)) > 4 * config.distil.characters


def _inherited(plan: Plan, data: TrainingData) -> Settings:
    """A model decides its labels for the measure of its teacher or description."""
    if plan.config.distil.teacher and data.description:
        raise InputError("a description and --teacher cannot both teach one model. Leave one out.")
    if plan.config.distil.teacher:
        decision = peek_manifest(find_model(Path(plan.config.distil.teacher)))["decision"]
        return {"decision.metric": decision.get("metric", "macro_f1")}
    return {"decision.metric": "pair_f1"} if data.description and not data.description.official else {}


def resolve(plan: Plan, data: TrainingData) -> Plan:
    """The plan as its preset is meant for these data."""
    if plan.resolved:
        return plan
    if not isinstance(data.train.schema, AspectSchema):
        resolved = make_plan(plan.preset, plan.settings, data.train.schema.kind)
        if resolved.preset != plan.preset:
            note(f"On label sets, the preset {plan.preset} is {resolved.preset}")
        return replace(resolved, resolved=True)

    preset, teacher = plan.preset, "reader" if data.description else None
    if preset == DEFAULT:
        preset = _default_preset(plan, data)
        if preset != "fast" and _is_too_much_to_read(list(set(data.unlabelled)), plan.config):
            preset, teacher = "student", preset
    if preset == "fast" and (plan.config.distil.teacher or teacher):
        preset = "student"
    resolved = make_plan(preset, plan.settings, chosen=_inherited(plan, data))
    if preset == "auto" and data.train:
        resolved = choose(resolved, Situation.of(resolved.config, data))
        for line in resolved.choice:
            note(line)
    return replace(resolved, teacher=None if resolved.config.model == "reader" else teacher, resolved=True)
