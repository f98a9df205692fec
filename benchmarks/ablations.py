"""The competition system with one thing changed at a time: python benchmarks/ablations.py [ROW ...]

A row is one network, trained on four fifths of the training file for three epochs instead of eight. Its gain is that of
the trick: the score with it less the score without, by paired bootstrap on the test file. Run `presets.py
competition` first. Two of these commands with different rows can run side by side under OMP_NUM_THREADS=1.
"""

import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from common import (
    CACHE,
    DATA,
    TEST,
    WORK,
    aspectkit,
    assignments,
    changed_model,
    chosen,
    once,
    one_test_file,
    score,
    with_interval,
)

HERE, LTP = WORK / "ablations", WORK / "ltp"
FIVE_FOLDS = WORK / "competition"

SETTINGS = {
    "base": [],
    "skipgram": ["elmo.enabled=false"],
    "elmo": ["vectors.enabled=false"],
    "ltp": ["elmo.enabled=false", f"text.segmenter={LTP}"],
    "greedy": ["decoder.feed=greedy"],
    "order": ["decoder.order=random"],
    "forced": ["decoder.teacher_forcing=true"],
    "forced_greedy": ["decoder.teacher_forcing=true", "decoder.feed=greedy"],
    "forced_order": ["decoder.teacher_forcing=true", "decoder.order=random"],
    "cross_entropy": ["loss.kind=cross_entropy"],
    "no_upsampling": ["upsample.enabled=false"],
    "no_shuffling": ["upsample.shuffle=false"],
}
SHORT = ["training.epochs=3", "training.decay_every=2"]
# These are the first fold of the whole run, and need no training.
FIRST_FOLD = {"one_model": [], "no_offsets": ["decision.offsets=false"]}
# The trick, the rows with and without it, and the gain that its authors report on 105,000 rows.
COMPARISONS = [
    ("ELMo beside skip-gram", "base", "skipgram", ""),
    ("Skip-gram beside ELMo", "base", "elmo", ""),
    ("ELMo instead of skip-gram", "elmo", "skipgram", "+0.013"),
    ("LTP instead of jieba, on skip-gram", "ltp", "skipgram", ""),
    ("Global embedding instead of greedy", "base", "greedy", ""),
    ("Global embedding instead of beam search", "base", "beam", "+0.005"),
    ("Correlation order instead of random", "base", "order", ""),
    ("Teacher forcing", "forced", "base", ""),
    ("Global embedding instead of greedy, with teacher forcing", "forced", "forced_greedy", ""),
    ("Correlation order instead of random, with teacher forcing", "forced", "forced_order", ""),
    ("PR-AUC instead of cross-entropy", "base", "cross_entropy", "+0.003"),
    ("Upsampling", "base", "no_upsampling", ""),
    ("Shuffling the copies", "base", "no_shuffling", ""),
    ("Five folds instead of one model", "five_folds", "one_model", ""),
    ("Class offsets", "one_model", "no_offsets", "+0.005"),
]
ROWS = [*SETTINGS, *FIRST_FOLD, "beam", "five_folds"]


def submission(row: str) -> Path:
    return (FIVE_FOLDS if row == "five_folds" else HERE / row) / "submissions" / "submission_test.csv"


def beam_search() -> None:
    """The greedy row's weights, decoded by beam search."""
    once("ablation-greedy", partial(measure, "greedy"))
    model = changed_model(HERE / "greedy", HERE / "beam" / "model", "decoder", feed="beam")
    aspectkit("predict", model, TEST, "--out", submission("beam"))


def measure(row: str) -> dict[str, Any]:
    if row == "beam":
        beam_search()
    elif row != "five_folds":
        if row == "ltp":
            aspectkit("segmenter", "train", DATA / "segmentation" / "ud_train.txt", "--out", LTP)
        if row in FIRST_FOLD:
            fold = Path("cv_folds", "competition", "fold-0")
            shutil.copytree(FIVE_FOLDS / fold, HERE / row / fold, dirs_exist_ok=True)
        settings = assignments(["folds.count=1", *(FIRST_FOLD[row] if row in FIRST_FOLD else SHORT + SETTINGS[row])])
        aspectkit("run", one_test_file(), "--out", HERE / row, "--cache", CACHE, *settings)
    return score(submission(row))


def main() -> None:
    done = {row: once(f"ablation-{row}", partial(measure, row)) for row in chosen(ROWS)}
    print("| Trick | With | Without | Gain (95% interval) | Published gain |\n|---|---|---|---|---|")
    for trick, with_it, without, published in COMPARISONS:
        if with_it in done and without in done:
            result = json.loads(aspectkit("compare", TEST, submission(without), submission(with_it), "--json"))
            gain = with_interval(result["difference"], result["interval"], "+")
            print(f"| {trick} | {result['second']:.3f} | {result['first']:.3f} | {gain} | {published} |")


if __name__ == "__main__":
    main()
