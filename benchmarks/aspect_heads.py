"""Whether AttentionXML's and R-BAGC's heads earn a place in `best`: python benchmarks/aspect_heads.py

Each is scored on the held-out rows of the five folds. Run `presets.py` first, whose folds it reuses.
"""

import numpy as np
from common import CACHE, TEST_A, TRAIN, UNLABELLED, WORK, chosen, with_interval

from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.training._cross_validation import CrossValidation

FOLDS = range(5)


def main() -> None:
    data = read_files([TRAIN], None, [UNLABELLED, TEST_A], Data())

    def validation(preset: str) -> CrossValidation:
        return CrossValidation(make_plan(preset), data, WORK / preset / "cv_folds", CACHE)

    def held_out(preset: str) -> np.ndarray:
        _, results = validation(preset).fit_member(preset, FOLDS, float("inf"), None)
        return np.concatenate([results[fold].scores for fold in FOLDS])[None]

    best = validation("best")
    rows = np.concatenate([np.flatnonzero(best.fold_of == fold) for fold in FOLDS])
    gold = best.corpus.labels[rows]
    rules = best.task.rules(best.plan.config, best.corpus, best.corpus)
    members = np.concatenate([held_out(name) for name in best.plan.members])

    def labels(*scores: np.ndarray) -> np.ndarray:
        return best.task.cross_fit(np.concatenate(scores), gold, best.fold_of[rows], rules)[1]

    before = labels(members)
    print(f"On {len(rows):,} rows, `best` scores {best.task.score(gold, before):.3f}")
    print("| Head | Alone | Gain to `best` |\n|---|---|---|")
    for preset in chosen(["attentionxml", "rbagc"]):
        scores = held_out(preset)
        change = best.task.compare(gold, before, labels(members, scores))
        gain = with_interval(change["difference"], change["interval"], "+")
        print(f"| `{preset}` | {best.task.score(gold, labels(scores)):.3f} | {gain} |", flush=True)


if __name__ == "__main__":
    tune_memory()
    main()
