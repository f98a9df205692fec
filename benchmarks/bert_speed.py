"""An exported `bert` model beside the same one in fp32 transformers: python benchmarks/bert_speed.py [REVIEWS]

Both label the first REVIEWS of the test file (all by default), already loaded. Run `presets.py bert` first.
"""

import json
import shutil
import sys
import time

from common import TEST, WORK, aspectkit, read_corpus, with_interval

from aspectkit.pipeline._allocator import tune_memory
from aspectkit.pipeline._metrics import paired_bootstrap
from aspectkit.pipeline._saved_model import read_system

HERE = WORK / "speed"


def main() -> None:
    tune_memory()
    plain = shutil.copytree(WORK / "bert" / "cv_folds" / "model", HERE / "fp32", dirs_exist_ok=True)
    manifest = json.loads((plain / "manifest.json").read_text(encoding="utf-8"))
    manifest["members"][0]["config"]["bert"]["int8"] = False
    (plain / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    aspectkit("export", WORK / "bert", "--out", HERE / "bert")
    test = read_corpus(TEST)
    test = test.take(range(int(sys.argv[1]) if sys.argv[1:] else len(test)))
    seconds, labels = [], []
    for folder in (plain, HERE / "bert"):
        system, began = read_system(folder, "cpu"), time.monotonic()
        labels.append(system.labels(test.texts))
        seconds.append(time.monotonic() - began)
    change = paired_bootstrap(test.labels, *labels, len(test.schema.classes))
    print(f"{len(test)} reviews: {seconds[1]:.1f} s against {seconds[0]:.1f} s, {seconds[0] / seconds[1]:.2f}x")
    print(f"Change in score: {with_interval(change['difference'], change['interval'], '+')}")
    print(f"Labels that differ: {(labels[0] != labels[1]).mean():.2%}")


if __name__ == "__main__":
    main()
