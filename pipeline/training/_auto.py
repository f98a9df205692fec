"""The rules of `--preset auto`: the first of a list of ever cheaper plans that fits the time.

Time is reckoned from arithmetic and cores, never from a clock, so a rerun chooses the same and goes on.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from aspectkit.errors import InputError
from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.features.text._language import CHINESE, ENGLISH, OTHER, language_of
from aspectkit.pipeline.data._loading import TrainingData
from aspectkit.pipeline.encoders import _catalogue
from aspectkit.pipeline.encoders._cost import CORE_RATE, core_seconds, count_pieces, depth
from aspectkit.pipeline.encoders._finding import find
from aspectkit.pipeline.models._cost import network_cost
from aspectkit.pipeline.models._model import Workload
from aspectkit.pipeline.runtime._sizing import choose_device, sized
from aspectkit.pipeline.runtime._workers import cores
from aspectkit.pipeline.settings._config import Config
from aspectkit.pipeline.settings._presets import Plan, Settings, make_plan, merge

_MINUTES = 60
_PLANNED_SHARE = 0.7  # of the time; the rest is for downloading and loading, and for a slower processor
_GPU_IN_CORES = 40  # how many cores' work a GPU is taken to do
_THREAD_EXPONENT = 0.6  # one network on n threads is n to this power times as fast
_PIECES_A_STEP = 1100
_SHORT = 100  # word pieces in a review
_MOST_NETWORKS = 4

_LARGE: Settings = {"model": _catalogue.ENGLISH_LARGE_ENTAILMENT, "layers": 18, "tune": 6}
# Two encoders that were pretrained for different tasks err differently, so their blend beats each alone.
_PAIRS: dict[str, tuple[Settings, Settings]] = {
    ENGLISH: (_LARGE, {"model": _catalogue.ENGLISH_LARGE, "layers": 24, "tune": 6})
}

# For each language, from the most accurate to the cheapest. An entailment model's top layers serve only its own task.
_LADDERS: dict[str, list[Settings]] = {
    ENGLISH: [
        _LARGE,
        {"model": _catalogue.ENGLISH_ENTAILMENT, "layers": 9, "tune": 5},
        {"model": _catalogue.ENGLISH, "tune": 6},
        {"model": _catalogue.ENGLISH_ENTAILMENT, "layers": 8, "tune": 2},
        {"model": _catalogue.ENGLISH_SMALL, "tune": 6},
        {"model": _catalogue.ENGLISH_SMALLEST},
    ],
    CHINESE: [{"model": _catalogue.CHINESE, "tune": 5}, {"model": _catalogue.CHINESE, "layers": 8, "tune": 3}],
    OTHER: [
        {"model": _catalogue.MULTILINGUAL_ENTAILMENT, "layers": 9, "tune": 5},
        {"model": _catalogue.MULTILINGUAL, "tune": 6},
        {"model": _catalogue.MULTILINGUAL, "tune": 3},
        {"model": _catalogue.MULTILINGUAL_SMALL, "tune": 6},
    ],
}
# Plans that begin with every layer, for an encoder that the user names and for long Chinese reviews.
_WHOLE: list[Settings] = [{}, {"tune": 4}]
_WHOLE_CHINESE: list[Settings] = [{"model": _catalogue.CHINESE}, {"model": _catalogue.CHINESE, "layers": 8}]
_FROZEN = {ENGLISH: _catalogue.ENGLISH, CHINESE: _catalogue.CHINESE, OTHER: _catalogue.MULTILINGUAL}


@dataclass(frozen=True)
class Situation:
    """All that the rules look at. `rows` and `pieces` count a teacher's reviews too."""

    language: str
    rows: int
    pieces: float
    aspects: int
    official: bool
    cores: int
    gpu: bool
    minutes: float

    @classmethod
    def of(cls, config: Config, data: TrainingData) -> "Situation":
        texts = data.train.texts
        if data.valid and config.folds.join_valid:
            texts += data.valid.texts
        taught = 0.0
        if config.distil.teacher:
            taught = min(config.distil.characters / max(sum(map(len, data.unlabelled)), 1), 1)
        aspects = data.train.schema.aspects
        return cls(
            language=language_of(texts),
            rows=len(texts) + round(taught * len(data.unlabelled)),
            pieces=count_pieces(texts) + taught * count_pieces(data.unlabelled),
            aspects=len(aspects),
            official=set(aspects) == set(OFFICIAL.aspects),
            cores=cores(),
            gpu=choose_device(config.device).type == "cuda",
            minutes=_MINUTES if config.folds.minutes is None else config.folds.minutes,
        )

    @property
    def length(self) -> float:
        return self.pieces / self.rows

    @property
    def suits_fast(self) -> bool:
        """Only on long Chinese reviews does `fast` come close to a pretrained encoder."""
        return self.language == CHINESE and self.length > _SHORT

    @property
    def metric(self) -> Settings:
        return {"decision.metric": "macro_f1" if self.official else "pair_f1"}

    def speed(self, networks: int) -> float:
        """How many cores' worth of work gets done while this many networks are trained."""
        if self.gpu:
            return _GPU_IN_CORES
        side_by_side = min(networks, self.cores)
        rounds = math.ceil(networks / side_by_side)
        return networks / rounds * math.pow(self.cores // side_by_side, _THREAD_EXPONENT)

    def fits(self, minutes: float) -> bool:
        return minutes <= _PLANNED_SHARE * self.minutes

    def __str__(self) -> str:
        machine = "a GPU" if self.gpu else _counted(self.cores, "core")
        return (
            f"{self.rows:,} reviews in {self.language}, of about {self.length:.0f} word pieces each; "
            f"{machine} and {self.minutes:g} min"
        )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _trained_share(config: Config) -> float:
    folds = config.folds
    return 1 - 1 / (max(folds.parts or 0, folds.count) if folds.parts or folds.count > 1 else 5)


def _member_minutes(config: Config, situation: Situation) -> float:
    training = config.training
    assert training.epochs and training.batch
    share = _trained_share(config)
    rows = min(training.epochs * share * situation.rows, (training.max_steps or math.inf) * training.batch)
    # The held-out rows are scored after each epoch, which costs half of what training on them would.
    trained = rows * situation.length * (1 + (1 - share) / share / 2)
    networks = config.folds.count
    seconds = core_seconds(config.bert, networks, situation.pieces, trained, (1 - share) * situation.pieces)
    return seconds / situation.speed(networks) / 60


def _tuning_minutes(plan: Plan, situation: Situation) -> float:
    return sum(_member_minutes(config, situation) for config in plan.members.values())


def _schedules(plan: Plan, situation: Situation) -> Iterator[Settings]:
    """Networks and epochs. Fewer networks cost less accuracy than fewer epochs, so networks go first."""
    largest = next((size for size in (16, 8) if size * situation.length <= _PIECES_A_STEP), 4)
    batch = plan.config.training.batch or largest
    # A user who sets the count of folds gets plain folds, such as another model's that this one is to be blended with.
    plain = "count" in plan.settings.get("folds", {})
    parts = None if plain else 10 if situation.rows >= 500 else 5
    steps = math.ceil(0.9 * situation.rows / batch)
    # `--teacher` raises the steps for a network that starts from nothing, which this one does not.
    total = (make_plan("auto") if plan.config.distil.teacher else plan).config.training.steps
    wanted = min(max(round(total / steps), 4), 20)
    fewest = max(math.ceil(wanted / 2), 3) if steps < 2000 else 1
    for networks, least in ((_MOST_NETWORKS, wanted), (2, math.ceil(0.75 * wanted)), (1, fewest)):
        for epochs in range(wanted, least - 1, -1):
            yield {"folds": {"count": networks, "parts": parts}, "training": {"batch": batch, "epochs": epochs}}


def _tuning(plan: Plan, situation: Situation, bert: Settings, schedule: Settings) -> Plan:
    chosen = merge({"bert": bert}, schedule, situation.metric)
    return make_plan("auto", plan.settings, chosen=chosen)


def _pair(plan: Plan, situation: Situation) -> Iterator[Plan]:
    """The language's two encoders with half of the networks each, if the fullest schedule fits the time."""
    if situation.language in _PAIRS:
        first, second = _PAIRS[situation.language]
        schedule = merge(next(_schedules(plan, situation)), {"folds.count": _MOST_NETWORKS // 2})
        candidate = _tuning(plan, situation, first, schedule).with_partner({"bert": second})
        if situation.fits(_tuning_minutes(candidate, situation)):
            yield candidate


def _fine_tunings(plan: Plan, situation: Situation) -> Iterator[Plan]:
    """For each rung of the ladder, the best plan that fits the time, if one does."""
    if plan.config.bert.model or situation.suits_fast:
        ladder = _WHOLE_CHINESE if situation.language == CHINESE else _WHOLE
    else:
        ladder = _LADDERS[situation.language]
        yield from _pair(plan, situation)
    for rung in ladder:
        for schedule in _schedules(plan, situation):
            candidate = _tuning(plan, situation, rung, schedule)
            if situation.fits(_tuning_minutes(candidate, situation)):
                yield candidate
                break


def _frozen(plan: Plan, situation: Situation) -> Iterator[Plan]:
    """The preset `bert`, if it fits the time. It reads each review once, where fine-tuning reads it in every epoch."""
    encoder = {"bert.model": _FROZEN[situation.language]}
    candidate = make_plan("bert", plan.settings, chosen=encoder | situation.metric)
    rows = math.ceil(_trained_share(candidate.config) * situation.rows)
    words = situation.pieces / 1.5
    rate = CORE_RATE * situation.speed(situation.cores)
    workload = Workload(labelled=words, pretraining=words, predicted=0, cached=0, rate=rate)
    seconds, _ = network_cost(sized(candidate.config, rows, ()), workload, rows, situation.aspects)
    if situation.fits(seconds / 60):
        yield candidate


def _described_encoder(config: Config) -> str:
    layers, tuned = depth(config.bert)
    return f"{config.bert.model} ({tuned} of {layers} layers tuned)"


def _described(plan: Plan) -> str:
    config = plan.config
    metric = {"macro_f1": "macro-F1", "pair_f1": "pair F1"}[config.decision.metric]
    if plan.preset == "fast":
        return f"the preset fast, with labels decided for {metric}"
    if plan.preset == "bert":
        return f"the preset bert on {config.bert.model}, with labels decided for {metric}"
    encoders = " and ".join(_described_encoder(member) for member in plan.members.values())
    networks = _counted(config.folds.count * len(plan.members), "network")
    return (
        f"{encoders} for {_counted(config.training.epochs or 0, 'epoch')}; "
        f"{networks} on {_trained_share(config):.0%} of the rows each; "
        f"labels decided for {metric}"
    )


def _explained(plan: Plan, situation: Situation, reason: str) -> Plan:
    return replace(plan, choice=(f"auto chose {_described(plan)}.", f"Why: {situation}. {reason}"))


def choose(plan: Plan, situation: Situation) -> Plan:
    """An encoder that cannot be had is passed over, unless the user has named it."""
    if plan.config.model != "finetuned" or plan.config.members:
        raise InputError("the preset auto chooses the model itself. To set `model` or `members`, use another preset.")
    if plan.config.bert.model:
        find(plan.config.bert.model)
    obstacle = ""
    for candidate in chain(_fine_tunings(plan, situation), _frozen(plan, situation)):
        try:
            for member in candidate.members.values():
                find(str(member.bert.model))
        except InputError as error:
            obstacle = obstacle or f"{str(error).rstrip('.')}."
            continue
        if obstacle:
            return _explained(candidate, situation, f"This is the best at hand, since {obstacle}")
        if candidate.preset == "bert":
            return _explained(candidate, situation, "Fine-tuning would take longer; --minutes can allow for it.")
        minutes = max(_tuning_minutes(candidate, situation), 1)
        return _explained(candidate, situation, f"This is the best plan that fits, at about {minutes:.0f} min.")
    fast = make_plan("fast", plan.settings, chosen=situation.metric)
    reason = obstacle or "one would take longer; --minutes can allow for it."
    loss = "0.03 of macro-F1 on long Chinese" if situation.suits_fast else "0.3 of pair F1 on short English"
    cost = f"With a few thousand labels, doing without has cost about {loss} reviews."
    return _explained(fast, situation, f"No pretrained encoder is used, since {reason} {cost}")
