"""Writes one tiny example of all that aspectkit stores: python scripts/store_examples.py tests/stored/NAME

The examples are trained for a few steps on the bundled sample, and predict nothing well. The tests open them to prove
that a later release still can.
"""

import json
import os
import shutil
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from aspectkit.elmo._bilm import BiLM
from aspectkit.elmo._folder import write_bilm
from aspectkit.elmo._options import SIZES
from aspectkit.features.tables._reader import open_table
from aspectkit.features.tables._writers import table_writer
from aspectkit.features.text._segmenter import Segmenter
from aspectkit.pipeline.cli._main import main
from aspectkit.pipeline.data._data_folder import SAMPLE
from aspectkit.support._storage import read_json, write_json

ODD_TEXTS = Path(__file__).resolve().parents[1] / "tests" / "stored" / "0.3-late" / "odd.csv"

CONFIG = """\
preset = "best"
device = "cpu"
jobs = 1
folds.count = 2
text = { segmenter = "jieba", min_count = 2 }
vectors = { width = 8, budget = 20000 }
elmo.folder = "elmo"
bert = { model = "bert", window = 32, int8 = false }
network = { hidden = 4, projection = 8 }
decoder = { attention_width = 2, label_width = 2 }
training = { max_steps = 12, rate = 0.03 }

[members]
xlm-r = false
competition = {}
linear.text.segmenter = "ltp/"
"""

LABEL_CONFIG = """\
preset = "best"
device = "cpu"
text.min_count = 2
vectors = { width = 8, budget = 20000 }
bert = { model = "bert", window = 32, int8 = false }
network = { hidden = 4, projection = 8 }
decoder = { attention_width = 2, label_width = 2 }
wsabie.width = 4
training = { max_steps = 12, rate = 0.03 }

[members]
attentionxml.tree = { enabled = true, width = 4 }
k-wsabie.wsabie.neighbours = 20
sgm = {}
chains = {}
textcnn = {}
lsan = {}
magnet = {}
"""

FINETUNED_CONFIG = """\
preset = "auto"
device = "cpu"
folds.count = 2
bert = { model = "bert", window = 32, int8 = false }
training.max_steps = 12
"""

STUDENT_CONFIG = """\
device = "cpu"
text.min_count = 2
vectors = { width = 8, budget = 20000 }
network = { hidden = 4, projection = 8 }
training = { max_steps = 12, rate = 0.03 }
"""

DESCRIPTION = """\
[aspects.taste]
title = { zh = "口味", en = "dish_taste" }
words = ["好吃", "味道"]

[aspects.price]
title = "price_level"
words = ["价格", "贵"]
"""


class Endpoint(BaseHTTPRequestHandler):
    """Stands for a language model that praises every taste."""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        message = {"role": "assistant", "content": json.dumps({"taste": "positive", "price": "none"})}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())


def aspectkit(*arguments: str) -> None:
    try:
        main(list(arguments))
    except SystemExit as ending:
        assert not ending.code, arguments


def write_inputs() -> list[str]:
    """Returns the training reviews."""
    texts = []
    for name, count in (("test", 6), ("train", 40)):
        table = open_table(SAMPLE / f"{name}.csv")
        kept = [table.index(c) for c in ("id", "content", "price_level", "dish_taste", "others_overall_experience")]
        rows = [[cells[index] for index in kept] for _, cells in islice(table.rows(), count)]
        with table_writer(Path("data", f"{name}.csv"), [table.columns[index] for index in kept]) as write:
            for row in rows:
                write(row)
        texts = [row[1] for row in rows]
    Path("config.toml").write_text(CONFIG, encoding="utf-8")
    return texts


def write_parts(texts: list[str]) -> None:
    torch.manual_seed(0)
    write_bilm(BiLM(replace(SIZES["cpu"], width=4, cell=4, filters=((3, 8),), character_width=4)), Path("elmo"))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(texts)) - {"\n"})]
    BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}).save_pretrained("bert")
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(pieces), max_position_embeddings=40, **sizes)).save_pretrained("bert")
    words = [" ".join(document.words) for document in Segmenter("jieba").segment_all(texts[:3])]
    Path("words.txt").write_text("\n".join(words), encoding="utf-8")
    aspectkit("segmenter", "train", "words.txt", "--out", "ltp")
    Path("words.txt").unlink()


def write_label_sets() -> None:
    lines = (SAMPLE / "topics.jsonl").read_text(encoding="utf-8").splitlines(keepends=True)
    Path("labels").mkdir()
    for name, text in {"train.jsonl": lines[:40], "test.jsonl": lines[40:46], "config.toml": [LABEL_CONFIG]}.items():
        Path("labels", name).write_text("".join(text), encoding="utf-8")
    aspectkit("train", "labels/train.jsonl", "--config", "labels/config.toml", "--out", "labels/model")


def write_runs() -> None:
    """Two runs and their blend in one folder, and a study."""
    aspectkit("run", "data", "--config", "config.toml", "--out", "run")
    aspectkit("export", "run", "--out", "exported", "--no-int8")
    for strength in (0.02, 0.5):
        linear = ("--preset", "linear", "--set", "folds.count=2", "--set", f"linear.c={strength}")
        aspectkit("run", "data", *linear, "--out", "runs")
    aspectkit("blend", "--best", "runs", "--out", "runs")
    aspectkit("tune", "data", "--preset", "linear", "--trials", "2", "--out", "study")
    for file in Path().rglob("run.json"):  # it says where the data lay
        write_json(file, {key: value for key, value in read_json(file).items() if key not in ("data_folder", "tests")})


def write_models() -> None:
    """A fine-tuned encoder, a student, and an analysis whose model is the reader, tuned by a few rows."""
    for name, text in {"finetuned": FINETUNED_CONFIG, "student": STUDENT_CONFIG, "aspects": DESCRIPTION}.items():
        Path(f"{name}.toml").write_text(text, encoding="utf-8")
    table = open_table(SAMPLE / "reviews.csv")
    with table_writer(Path("reviews.csv"), table.columns) as write:
        for _, cells in islice(table.rows(), 60):
            write(cells)
    aspectkit("train", "data/train.csv", "--config", "finetuned.toml", "--out", "finetuned")
    teaching = ("--teacher", "run", "--unlabelled", "reviews.csv", "--config", "student.toml")
    aspectkit("train", "data/train.csv", *teaching, "--out", "student")
    labels = ("--labelled", "data/train.csv")
    aspectkit("analyse", "reviews.csv", "--describe", "aspects.toml", *labels, "--out", "analysis")


def write_expected(name: str) -> None:
    """What each model says of texts with emoji and odd punctuation."""
    for model in ("run", "exported", "labels/model", "finetuned", "student", "analysis/model"):
        extras = ("--text-column", "content", "--probabilities", "--evidence")
        aspectkit("predict", model, str(ODD_TEXTS), *extras, "--out", f"expected/{name}/{model}.jsonl")


def write_replies() -> None:
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = ("--llm", f"http://127.0.0.1:{server.server_port}/v1", "--llm-model", "mock")
        aspectkit("label", "reviews.csv", "--describe", "aspects.toml", *endpoint, "--count", "3", "--out", "llm.csv")
        Path("llm.url").write_text(endpoint[1], encoding="utf-8")
        server.shutdown()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    os.chdir(sys.argv[1])
    write_parts(write_inputs())
    write_runs()
    write_label_sets()
    write_models()
    write_replies()
    write_expected(Path.cwd().name)
    shutil.rmtree("analysis/.analysis/cache")  # the real encoder's vectors are large
    for unstored in [path for pattern in (".lock", "*.html", "*.xlsx") for path in Path().rglob(pattern)]:
        unstored.unlink()
