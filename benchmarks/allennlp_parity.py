"""Real allennlp loads ELMos that we exported, and must give our layers to 1e-4.

    python3.10 -m venv /tmp/allennlp && /tmp/allennlp/bin/pip install -r benchmarks/allennlp_requirements.txt
    .venv/bin/python benchmarks/allennlp_parity.py /tmp/allennlp/bin/python [ELMO_FOLDER ...]

Without folders, one of the `cpu` size and one of the `small` size are briefly pretrained on the bundled sample.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

SENTENCES = [["味道", "很", "不错"], ["上菜", "太", "慢", "了", "，", "wifi", "😊", "88.5"], ["好"], ["很" * 30, "长"]]


def in_allennlp(folder: Path) -> None:
    """This part runs in the other environment."""
    from allennlp.modules.elmo import _ElmoBiLm, batch_to_ids

    model = _ElmoBiLm(str(folder / "options.json"), str(folder / "lm_weights.hdf5")).eval()
    with torch.no_grad():
        layers = torch.stack(model(batch_to_ids(SENTENCES))["activations"])  # the first call starts from a zero state
    found = [layers[:, row, 1 : len(sentence) + 1].tolist() for row, sentence in enumerate(SENTENCES)]
    (folder / "layers.json").write_text(json.dumps(found))


def largest_difference(python: str, folder: Path, scratch: Path) -> float:
    from aspectkit.elmo._embedder import Elmo
    from aspectkit.elmo._folder import open_bilm

    subprocess.run([sys.executable, "-m", "aspectkit", "elmo", "export", folder, "--out", scratch], check=True)
    subprocess.run([python, __file__, "--in-allennlp", scratch], check=True)
    ours = Elmo(open_bilm(folder), None, torch.device("cpu")).layers(SENTENCES)
    theirs = json.loads((scratch / "layers.json").read_text())
    return max(float(np.abs(one - np.array(other)).max()) for one, other in zip(ours, theirs, strict=True))


def main(python: str, folders: list[Path], scratch: Path) -> None:
    from aspectkit.pipeline.data._data_folder import SAMPLE

    for size in () if folders else ("cpu", "small"):
        folders.append(scratch / size)
        pretrain = ["elmo", "pretrain", SAMPLE / "testa.csv", "--size", size, "--set", "elmo.max_steps=5"]
        subprocess.run([sys.executable, "-m", "aspectkit", *pretrain, "--out", folders[-1]], check=True)
    differences = [largest_difference(python, folder, scratch / str(n)) for n, folder in enumerate(folders)]
    for folder, difference in zip(folders, differences, strict=True):
        print(f"{folder.name}: largest difference {difference:.1e}")
    sys.exit(max(differences) > 1e-4)


def run_either_side(usage: str, theirs: Callable[[Path], None], ours: Callable[[Path], None]) -> None:
    """For a script that starts itself again in allennlp's environment. Each side gets a scratch folder."""
    if len(sys.argv) < 2:
        sys.exit(usage)
    if sys.argv[1] == "--in-allennlp":
        theirs(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            ours(Path(temporary))


if __name__ == "__main__":
    run_either_side(__doc__, in_allennlp, lambda scratch: main(sys.argv[1], list(map(Path, sys.argv[2:])), scratch))
