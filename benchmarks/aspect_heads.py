"""Whether AttentionXML's and R-BAGC's heads earn a place in `best`: python benchmarks/aspect_heads.py

Each is scored on the held-out rows of the five folds. Run `presets.py` first, whose folds it reuses.
"""

import numpy as np
from common import CACHE, TEST_A, TRAIN, UNLABELLED, WORK, chosen, with_interval

from aspectkit.features.labels._schema import OFFICIAL
from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.tasks.aspects._decision import cross_fit, possible_classes
from aspectkit.pipeline.tasks.aspects._metrics import macro_f1, paired_bootstrap
from aspectkit.pipeline.training._aspect_validation import AspectValidation

CLASSES, FOLDS = len(OFFICIAL.classes), range(5)


def main() -> None:
    data = read_files([TRAIN], None, [UNLABELLED, TEST_A], Data())

    def validation(preset: str) -> AspectValidation:
        return AspectValidation(make_plan(preset), data, WORK / preset / "cv_folds", CACHE)

    def held_out(preset: str) -> np.ndarray:
        _, results = validation(preset)._fit_member(preset, FOLDS, float("inf"), None)
        return np.concatenate([results[fold].scores for fold in FOLDS])[None]

    best = validation("best")
    rows = np.concatenate([np.flatnonzero(best.fold_of == fold) for fold in FOLDS])
    gold, possible = best.corpus.labels[rows], possible_classes(best.corpus.labels, CLASSES)
    members = np.concatenate([held_out(name) for name in best.plan.members])

    def labels(*scores: np.ndarray) -> np.ndarray:
        return cross_fit(np.concatenate(scores), gold, best.fold_of[rows], possible, True)[1]

    before = labels(members)
    print(f"On {len(rows):,} rows, `best` scores {macro_f1(gold, before, CLASSES):.3f}")
    print("| Head | Alone | Gain to `best` |\n|---|---|---|")
    for preset in chosen(["attentionxml", "rbagc"]):
        scores = held_out(preset)
        change = paired_bootstrap(gold, before, labels(members, scores), CLASSES)
        gain = with_interval(change["difference"], change["interval"], "+")
        print(f"| `{preset}` | {macro_f1(gold, labels(scores), CLASSES):.3f} | {gain} |", flush=True)


if __name__ == "__main__":
    tune_memory()
    main()
