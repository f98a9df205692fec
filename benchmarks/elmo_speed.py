"""ELMo vectors beside allennlp 2.10.1's: python benchmarks/elmo_speed.py ALLENNLP_PYTHON [REVIEWS]

Both embed the sentences of the first REVIEWS training reviews (1,000 by default), already segmented, with the same
random weights at the `small` size, on all cores. allennlp_parity.py says how to make the other environment.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch
from allennlp_parity import run_either_side

BATCH = 32


def in_allennlp(folder: Path) -> None:
    """This part runs in the other environment."""
    from allennlp.modules.elmo import Elmo, batch_to_ids

    model = Elmo(str(folder / "options.json"), str(folder / "lm_weights.hdf5"), 1, dropout=0).eval()
    sentences, began = sorted(json.loads((folder / "sentences.json").read_text()), key=len), time.monotonic()
    with torch.no_grad():
        for start in range(0, len(sentences), BATCH):
            model(batch_to_ids(sentences[start : start + BATCH]))
    (folder / "seconds").write_text(str(time.monotonic() - began))


def main(python: str, count: int, folder: Path) -> None:
    from common import TRAIN, read_corpus

    from aspectkit.elmo._allennlp import write_allennlp
    from aspectkit.elmo._bilm import BiLM
    from aspectkit.elmo._embedder import Elmo
    from aspectkit.elmo._options import SIZES
    from aspectkit.features.text._segmenter import Segmenter
    from aspectkit.features.vectors._cache import cached
    from aspectkit.pipeline.models._cost import elmo_operations
    from aspectkit.pipeline.runtime._allocator import tune_memory
    from aspectkit.pipeline.training._estimate import matmul_rate

    tune_memory()
    documents, model = Segmenter("jieba").segment_all(read_corpus(TRAIN).texts[:count]), BiLM(SIZES["small"])
    words = sum(len(document.words) for document in documents)
    write_allennlp(model, folder)
    (folder / "sentences.json").write_text(json.dumps([s for document in documents for s in document.sentences()]))
    began = time.monotonic()
    cached(folder, Elmo(model, None, torch.device("cpu")), documents)
    ours, rate = time.monotonic() - began, matmul_rate()
    share = elmo_operations("small") * words / ours / rate
    print(f"Ours: {words:,} words, {words / ours:,.0f} a second, {share:.0%} of {rate / 1e9:.0f} GFLOP/s", flush=True)
    subprocess.run([python, __file__, "--in-allennlp", folder], check=True)
    theirs = float((folder / "seconds").read_text())
    print(f"allennlp: {words / theirs:,.0f} a second. Ours is {theirs / ours:.1f}x")


if __name__ == "__main__":
    run_either_side(
        __doc__, in_allennlp, lambda folder: main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1000, folder)
    )
