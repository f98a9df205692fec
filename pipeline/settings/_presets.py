"""The presets, and how a preset, a config file and `--set` add up to a plan."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aspectkit.errors import InputError
from aspectkit.pipeline.settings._config import FIXED, Config, Section

Settings = dict[str, Any]

DEFAULT = "default"  # stands for the preset that suits the data, which `training/_planning.py` chooses

# The 4th-place write-up's system. docs/methods.md says where this departs from it for a CPU and little data.
_COMPETITION: Settings = {
    "text.segmenter": "auto",
    "elmo.enabled": True,
    "network": {"head": "decoder", "projection": 300, "hidden": None, "layers": 2},
    "loss.kind": "pr_auc",
    "training": {"rate": 2e-3, "steps": 1100, "evaluate_every": 100, "select": "f1", "weight_decay": 0.0},
    "upsample.enabled": True,
}

_FROZEN_BERT: Settings = {"bert.enabled": True, "training.rate": 1.2e-3, "training.steps": 1150}
# docs/benchmarks.md says what each of these is worth.
_SPLICED: Settings = {"upsample.splice": 0.7, "training.schedule": "linear"}
_RBAGC: Settings = _SPLICED | {
    "bert.enabled": True,
    "network": {"head": "rbagc", "skip": True},
    "loss.r_drop": 1.0,
    "training": {"rate": 1.8e-3, "steps": 1300},
}

PRESETS: dict[str, Settings] = {
    "competition": _COMPETITION,
    "paper": _COMPETITION
    | {
        "text.max_words": 600,
        "vectors.enabled": False,
        "elmo": {"size": "original", "epochs": 10, "batch_words": 2560, "negatives": 8192, "unknown": True},
        "network": {"head": "decoder", "projection": 300, "hidden": 256, "layers": 2, "residual": False},
        "decoder": {"attention_width": 128, "label_width": 128, "output": "joint"},
        "training": {
            **_COMPETITION["training"],
            **{"epochs": 12, "batch": 64, "rate": 1e-3, "decay_every": 1, "average": 0.0},
        },
    },
    "linear": {"model": "linear"},
    "fast": _SPLICED | {"folds.merge": True, "training.rate": 3.5e-3, "training.steps": 1150},
    # A teacher's rows are many and hold little noise, so one fold is enough, which trains longer and drops less.
    "student": {"folds": {"count": 1, "merge": True}, "training.steps": 2500, "network.dropout": 0.05},
    "reader": {"model": "reader"},
    "bert": _FROZEN_BERT,
    "xlm-r": _RBAGC | {"bert.model": "FacebookAI/xlm-roberta-large", "bert.layers": 16, "bert.tune": 0},
    "auto": {
        "model": "finetuned",
        "bert": {"tune": "all", "rate": 8e-4},
        "network.dropout": 0.1,
        "training": {"steps": 600, "schedule": "linear", "average": 0.0, "select": "last"},
    },
    "best": {"members": {"rbagc": {}, "xlm-r": {}}},
    "attentionxml": {"data.prefer": "labels", "network.head": "attentionxml"},
    "rbagc": {"data.prefer": "labels", **_RBAGC},
}

# docs/label-methods.md describes these, and docs/label-benchmarks.md measures them.
_LABELS: Settings = {"data.prefer": "labels"}
_NETWORK: Settings = _LABELS | {
    "text.min_count": 3,
    "folds.count": 1,
    "training": {"steps": 2600, "batch": 32, "rate": 4e-3, "select": "f1"},
}
_TUNED: Settings = _NETWORK | {"labels.tuned_words": 15_000, "training.average": 0.997}
_SGM: Settings = _NETWORK | {"network.head": "sgm", "decoder": {"beam": 5, "attention_width": 32, "label_width": 64}}
_WSABIE: Settings = _LABELS | {
    "model": "wsabie",
    "network.dropout": 0.4,
    "training": {"steps": 600, "batch": 32, "rate": 4e-3, "weight_decay": 1.0, "select": "f1"},
}

LABEL_PRESETS: dict[str, Settings] = {
    "linear": {"model": "linear"},
    "sgm": _SGM,
    "attentionxml": _TUNED | {"network.head": "attentionxml"},
    "rbagc": _NETWORK | {"bert.enabled": True, "network.head": "rbagc", "loss.r_drop": 1.0, "training.rate": 2e-3},
    "wsabie": _WSABIE,
    "k-wsabie": _WSABIE | {"wsabie.neighbours": 200},
    "best": {"members": {"attentionxml": {}, "rbagc": {}, "linear": {}}, "folds.count": 1},
    "chains": _LABELS | {"model": "linear", "linear.chain": True},
    "textcnn": _TUNED | {"network": {"encoder": "cnn", "head": "pooled"}},
    "cnn-rnn": _SGM | {"network.encoder": "cnn", "sgm": {"attention": False, "global_embedding": "off"}},
    "lsan": _TUNED | {"network.head": "lsan"},
    "magnet": _TUNED | {"network.head": "magnet"},
}
# By kind of labels: its presets, and what those made for another kind stand for.
_PRESETS_FOR = {"aspects": LABEL_PRESETS | PRESETS | {DEFAULT: PRESETS["fast"]}, "labels": LABEL_PRESETS}
_COUNTERPARTS = {
    "labels": {
        DEFAULT: "linear",
        "fast": "linear",
        "auto": "linear",
        "competition": "sgm",
        "paper": "sgm",
        "bert": "rbagc",
        "xlm-r": "rbagc",
    }
}

# The members of a blend are fitted on the same rows, so these cannot differ between them.
_SHARED = ("data", "folds", "decision", "distil", "members", "cluster")


@dataclass(frozen=True)
class Plan:
    """`settings` is what the user changed. A preset that is no blend is its own only member.

    Until the data are read, a plan is taken to be for aspects. `training/_planning.py` then resolves it.
    For `auto` that adds the `chosen` settings, which yield to the user's, and the lines that tell of that `choice`.
    It may also add a `partner`: a second member, which has these settings in place of the chosen ones.
    `teacher` names a preset that is trained first, to teach this one.
    """

    preset: str
    settings: Settings
    config: Config
    members: dict[str, Config]
    kind: str = "aspects"
    chosen: Settings = field(default_factory=dict)
    choice: tuple[str, ...] = ()
    partner: Settings = field(default_factory=dict)
    teacher: str | None = None
    resolved: bool = False

    def changed(self, settings: Mapping[str, Any]) -> "Plan":
        plan = make_plan(self.preset, merge(self.settings, settings), self.kind, self.chosen)
        return replace(
            plan.with_partner(self.partner), choice=self.choice, teacher=self.teacher, resolved=self.resolved
        )

    def with_partner(self, partner: Settings) -> "Plan":
        if not partner:
            return self
        other = make_plan(self.preset, self.settings, self.kind, merge(self.chosen, partner))
        return replace(self, members=self.members | {f"{self.preset}-2": other.config}, partner=partner)


def merge(*layers: Mapping[str, Any]) -> Settings:
    """Later layers win. A dotted key stands for nested tables."""
    result: Settings = {}
    for layer in layers:
        for key, value in layer.items():
            head, dot, rest = key.partition(".")
            if dot:
                value = {rest: value}
            if isinstance(value, Mapping) and head != "classes":  # whose keys are label words, such as 0.5
                value = merge(result[head] if isinstance(result.get(head), dict) else {}, value)
            result[head] = value
    return result


def changed(config: Config, settings: Mapping[str, Any]) -> Config:
    return validate(merge(config.model_dump(), settings))


def make_plan(
    preset: str,
    settings: Mapping[str, Any] | None = None,
    kind: str = "aspects",
    chosen: Settings | None = None,
) -> Plan:
    settings = merge(settings or {})
    chosen = merge(chosen or {})
    _refuse_fixed(settings)
    whole = merge(_preset(preset, kind), chosen, settings)
    if isinstance(whole.get("members"), dict):  # `members.NAME = false` takes one out
        whole["members"] = {name: member for name, member in whole["members"].items() if member is not False}
    config = validate(whole)
    common = {key: value for key, value in settings.items() if key != "members"}
    members = {}
    for name, member in config.members.items():
        if clash := [key for key in _SHARED if key in member or (key == "members" and key in _preset(name, kind))]:
            raise InputError(f"members.{name}: the members of a blend share `{clash[0]}`, so one cannot set it.")
        _refuse_fixed(member)
        members[name] = validate(merge(_preset(name, kind), common, member, {"folds.count": config.folds.count}))
    preset = _counterpart(preset, kind)
    return Plan(preset, settings, config, members or {preset: config}, kind, chosen)


def read_plan(preset: str | None, default: str, file: Path | None, assignments: Sequence[str]) -> Plan:
    """From the command line. A config file may name its preset, and `--preset` wins over that."""
    settings = read_toml(file) if file else {}
    named = settings.pop("preset", default)
    return make_plan(preset or str(named), merge(settings, *map(_assignment, assignments)))


def read_toml(file: Path) -> Settings:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: not a readable TOML file ({error}).") from None


def _assignment(text: str) -> Settings:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: write it as key=value, such as training.epochs=5.")
    try:
        return {key: tomllib.loads(f"value = {value}")["value"]}
    except tomllib.TOMLDecodeError:
        return {key: value}


def _counterpart(name: str, kind: str) -> str:
    return _COUNTERPARTS.get(kind, {}).get(name, name)


def _refuse_fixed(settings: Settings) -> None:
    for name, section in Config():
        given = settings.get(name)
        for key in given if isinstance(section, Section) and isinstance(given, dict) else ():
            if (known := type(section).model_fields.get(key)) and FIXED in known.metadata:
                raise InputError(f"there is no setting {name}.{key}. Leave it out: every new network has it.")


def _preset(name: str, kind: str) -> Settings:
    if _counterpart(name, kind) not in _PRESETS_FOR[kind]:
        raise InputError(f"there is no preset {name!r}. The presets are {', '.join(PRESETS | LABEL_PRESETS)}.")
    return merge(_PRESETS_FOR[kind][_counterpart(name, kind)])


def validate(settings: Settings) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as failure:
        error = failure.errors()[0]
    path = [str(part) for part in error["loc"]]
    section = getattr(Config(), path[0], None)
    key = ".".join(path[:2] if isinstance(section, Section) else path[:1])
    if error["type"] != "extra_forbidden":
        raise InputError(f"setting {key} = {error['input']!r}: {error['msg'].lower()}.")
    settable = Config().without(FIXED)
    valid = list(settable[path[0]] if isinstance(section, Section) else settable)
    every = [f"{name}.{field}" for name, part in settable.items() if isinstance(part, dict) for field in part]
    close = [name for name in every if name.endswith(f".{key}")] or difflib.get_close_matches(key, every, 1, 0.8)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise InputError(f"there is no setting {key}.{hint} The keys at that level are {', '.join(valid)}.")
