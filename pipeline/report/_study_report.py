"""The report on a tuning study: its history, and which settings mattered."""

from itertools import accumulate
from pathlib import Path

import optuna
from optuna.trial import TrialState

from aspectkit.pipeline.report._page import write_page


def write_study_report(study: optuna.Study, out: Path, measure: str) -> None:
    finished = study.get_trials(states=[TrialState.COMPLETE])
    numbers, values = [trial.number for trial in finished], [trial.values[0] for trial in finished]
    importances = optuna.importance.get_param_importances(study) if len(set(values)) > 1 else {}
    history = [list(zip(numbers, line, strict=True)) for line in (values, accumulate(values, max))]
    trials = study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
    write_page(
        "study",
        out,
        "en",
        measure=measure.title(),
        history=history,
        importances=importances,
        trials=trials,
        best=study.best_trial,
    )


def is_study_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>Tuning study</title>" in file.read(1000)
