"""The report on a tuning study: whether it found a gain, its history, and which settings mattered."""

import math
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from aspectkit.pipeline.report._page import Wording, write_page
from aspectkit.pipeline.tasks._bootstrap import gain_in_words

PRESENT = "present settings"  # the user attribute of the trial that changes nothing
RECHECK = "recheck"  # the study's user attribute: the gain of its best trial on rows that no trial was scored on
_TRIED = (TrialState.COMPLETE, TrialState.PRUNED)
_FEWEST_TO_PLOT = 10  # Optuna's TPE draws this many trials at random before it trusts their scores


def _finished(study: optuna.Study) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])


def best_trial(study: optuna.Study) -> FrozenTrial | None:
    """Of equals, the first: so a tie goes to the present settings."""
    return max(_finished(study), key=lambda trial: trial.values[0], default=None)


def best_settings(study: optuna.Study) -> dict[str, Any]:
    """The best trial's changes; none if they were clearly worse in their recheck."""
    best, recheck = best_trial(study), study.user_attrs.get(RECHECK, {})
    return {} if not best or (recheck.get("trial") == best.number and recheck["interval"][1] < 0) else best.params


def verdict(study: optuna.Study) -> list[str]:
    """Sentences that say what a round found."""
    if not (best := best_trial(study)):
        return ["No trial has finished."]
    score = f"{study.user_attrs['aspectkit'].get('measure', 'score')} {best.value:.4f}"
    if PRESENT in best.user_attrs:
        return [f"No trial beat the present settings, with {score} on the held-out rows. Keep them."]
    present = [f", against {t.value:.4f} for the present settings" for t in _finished(study) if PRESENT in t.user_attrs]
    lines = [f"Best of the study: trial {best.number}, {score}{''.join(present[:1])}. The best of many leans high."]
    recheck = study.user_attrs.get(RECHECK, {})
    if recheck.get("trial") == best.number:
        scores = f"{recheck['second']:.4f} against {recheck['first']:.4f}"
        lines.append(f"Rechecked on {recheck['rows']:,} rows that no trial scored: {scores}, {gain_in_words(recheck)}.")
    if not best_settings(study) and best.params:
        lines.append("So the present settings are the ones that are written.")
    return lines


def summary(study: optuna.Study) -> dict[str, Any]:
    """A round's entry in the leaderboard."""
    best = best_trial(study)
    return {
        "name": study.study_name,
        "trials": len(study.get_trials(deepcopy=False, states=_TRIED)),
        "best": best and {"trial": best.number, "score": best.value, "settings": best.params},
        "recheck": study.user_attrs.get(RECHECK),
        "verdict": verdict(study),
    }


def _plot(key: str, trials: Sequence[FrozenTrial]) -> dict[str, Any]:
    """The scores against one setting, on the scale that it was drawn on."""
    trials = [trial for trial in trials if key in trial.params]
    fields, values = vars(trials[0].distributions[key]), [trial.params[key] for trial in trials]
    if choices := fields.get("choices"):
        places = list(map(choices.index, values))
        ends = [", ".join(map(str, choices[min(places) : max(places)])), choices[max(places)]]
    else:
        places = list(map(math.log, values)) if fields["log"] else values
        ends = [f"{min(values):.3g}", f"{max(values):.3g}"]
    return {"points": [(place, trial.value) for place, trial in zip(places, trials, strict=True)], "ends": ends}


def write_study_report(study: optuna.Study, rounds: Sequence[optuna.Study], out: Path) -> None:
    """`study` is the round that was just worked on."""
    finished = _finished(study)
    numbers, values = [trial.number for trial in finished], [trial.values[0] for trial in finished]
    space = {key: distribution for trial in finished for key, distribution in trial.distributions.items()}
    needed = max(_FEWEST_TO_PLOT, 2 * len(space))
    can_plot = len(finished) >= needed and len(set(values)) > 1
    others = [other for other in reversed(rounds) if other.study_name != study.study_name]
    write_page(
        "study.html",
        out,
        Wording("model", "en"),
        verdict=verdict(study),
        history=[list(zip(numbers, line, strict=True)) for line in (values, accumulate(values, max))],
        importances=optuna.importance.get_param_importances(study, params=list(space)) if can_plot else {},
        needed=needed,
        plots={key: _plot(key, finished) for key in space} if can_plot else {},
        present=PRESENT,
        rounds={each.study_name: each.get_trials(states=_TRIED) for each in (study, *others)},
    )
