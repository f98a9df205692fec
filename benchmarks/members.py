"""What each member is worth to `best`, and what another would add: python benchmarks/members.py [PRESET ...]

All is scored on the held-out rows of the five folds. Run `presets.py best` first, whose folds it reuses.
"""

import numpy as np
from common import CACHE, TEST_A, TRAIN, UNLABELLED, WORK, chosen, with_interval

from aspectkit.pipeline.data._loading import read_files
from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.settings._config import Data
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.tasks._held_out import HeldOut
from aspectkit.pipeline.training._train import train

OTHERS = ("linear", "competition", "attentionxml")


def main() -> None:
    data = read_files([TRAIN], None, [UNLABELLED, TEST_A], Data())
    best = WORK / "best" / "cv_folds" / "model"
    system, held = read_system(best, "cpu"), HeldOut.load(best)
    members = dict(zip(system.members, held.scores, strict=True))
    task, rules = system.task, system.decision.rules

    def held_out(preset: str) -> np.ndarray:
        return train(data, make_plan(preset), WORK / preset / "cv_folds", CACHE).held.scores[0]

    def labels(*scores: np.ndarray) -> np.ndarray:
        return task.cross_fit(np.stack(scores), held.labels, held.parts, rules)[1]

    print("| Member | Alone | Gain to the blend of the others |\n|---|---|---|")
    for preset in chosen([*members, *OTHERS]):
        own = members[preset] if preset in members else held_out(preset)
        others = [scores for name, scores in members.items() if name != preset]
        change = task.compare(held.labels, labels(*others), labels(*others, own))
        gain = with_interval(change["difference"], change["interval"], "+")
        print(f"| `{preset}` | {task.score(held.labels, labels(own)):.3f} | {gain} |", flush=True)


if __name__ == "__main__":
    tune_memory()
    main()
