"""Whether AttentionXML's and R-BAGC's heads earn a place in `best`: python benchmarks/aspect_heads.py

Only held-out rows of the training file are scored. Run `presets.py best` first.
"""

import numpy as np
from common import CACHE, TEST_A, TRAIN, UNLABELLED, WORK, aspectkit, chosen, with_interval

from aspectkit.features._schema import OFFICIAL
from aspectkit.pipeline._decision import cross_fit, possible_classes
from aspectkit.pipeline._held_out import HeldOut
from aspectkit.pipeline._metrics import macro_f1, paired_bootstrap
from aspectkit.pipeline._saved_model import find_model

CLASSES = len(OFFICIAL.classes)


def held_out(preset: str) -> HeldOut:
    if not (model := WORK / "heads" / preset).is_dir():
        text = ("--unlabelled", UNLABELLED, "--unlabelled", TEST_A)
        aspectkit("train", TRAIN, *text, "--preset", preset, "--cache", CACHE, "--out", model)
    return HeldOut.load(model)


def main() -> None:
    best = HeldOut.load(find_model(WORK / "best"))
    gold, possible = best.labels, possible_classes(best.labels, CLASSES)

    def labels(*scores: np.ndarray) -> np.ndarray:
        return cross_fit(np.concatenate(scores), gold, best.parts, possible, True)[1]

    before = labels(best.scores)
    print(
        f"| Head | Alone | `best` with it | Gain on {macro_f1(gold, before, CLASSES):.3f} |", "|---" * 4 + "|", sep="\n"
    )
    for preset in chosen(["attentionxml", "rbagc"]):
        scores = held_out(preset).scores
        alone, change = (
            macro_f1(gold, labels(scores), CLASSES),
            paired_bootstrap(gold, before, labels(best.scores, scores), CLASSES),
        )
        gain = with_interval(change["difference"], change["interval"], "+")
        print(f"| `{preset}` | {alone:.3f} | {change['second']:.3f} | {gain} |", flush=True)


if __name__ == "__main__":
    main()
