"""With a local model, nothing opens a connection or looks a name up."""

import json
import subprocess
import sys

import httpx
from support import ROOT

# Each attempt is stopped, and printed in case a library swallows the error.
WATCHED = """
import contextlib, json, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo", "socket.gethostbyname"):
        print("CONNECTION", event, arguments, file=sys.stderr, flush=True)
        raise OSError("no connection is allowed")

sys.addaudithook(watch)
from aspectkit.pipeline.cli._main import main

for command in json.loads(sys.argv[1]):
    try:
        main(command)
    except SystemExit as ending:
        assert not ending.code, command
"""


def test_analyse_predict_and_serve_open_no_connection(model, planted, tmp_path):
    stored = ROOT / "tests" / "stored" / "0.3-late" / "models"
    commands = [
        ["analyse", planted / "new.csv", "--model", model, "--out", tmp_path / "analysis"],
        *(
            ["predict", stored / name, planted / "new.csv", "--evidence", "--out", tmp_path / f"{name}.csv"]
            for name in ("bert", "bert-exported-int8")
        ),
        ["serve", model, "--port", "0"],
    ]
    command = [sys.executable, "-c", WATCHED, json.dumps(commands, default=str)]
    log = tmp_path / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            serving = next((line for line in process.stdout if line.startswith("Serving")), None)
            assert serving, log.read_text()
            address = serving.split()[-1]
            assert httpx.post(f"{address}predict", json={"texts": ["菜很好吃"]}, timeout=60, trust_env=False).is_success
        finally:
            process.terminate()
    assert "CONNECTION" not in log.read_text()
