"""An exported `bert` model beside the same one in fp32 torch: python benchmarks/bert_speed.py [REVIEWS]

Both label the first REVIEWS of the test file (all by default), already loaded. Run `presets.py bert` first.
"""

import sys
import time

from common import TEST, WORK, aspectkit, changed_model, read_corpus, with_interval

from aspectkit.pipeline.runtime._allocator import tune_memory
from aspectkit.pipeline.system._saved_model import read_system
from aspectkit.pipeline.training._estimate import matmul_rate

HERE = WORK / "speed"


def main() -> None:
    tune_memory()
    plain = changed_model(WORK / "bert", HERE / "fp32", "bert", int8=False)
    aspectkit("export", WORK / "bert", "--out", HERE / "bert")
    test = read_corpus(TEST)
    test = test.take(range(int(sys.argv[1]) if sys.argv[1:] else len(test)))
    seconds, labels = [], []
    for folder in (plain, HERE / "bert"):
        system, began = read_system(folder, "cpu"), time.monotonic()
        labels.append(system.labels(test.texts))
        seconds.append(time.monotonic() - began)
    change = system.task.compare(test.labels, *labels)
    print(f"{len(test)} reviews: {seconds[1]:.1f} s against {seconds[0]:.1f} s, {seconds[0] / seconds[1]:.2f}x")
    (member,) = read_system(plain, "cpu").members.values()
    bert = member.embedders.bert
    pieces = sum(len(window.pieces) for text in test.texts for window in bert.windows(member.segmenter.segment(text)))
    rate = 24 * bert.width**2 * bert.model.config.num_hidden_layers * pieces / seconds[1]
    print(f"The export's encoder: {rate / matmul_rate():.0%} of the fp32 matrix-multiply rate")
    print(f"Change in score: {with_interval(change['difference'], change['interval'], '+')}")
    print(f"Labels that differ: {(labels[0] != labels[1]).mean():.2%}")


if __name__ == "__main__":
    main()
