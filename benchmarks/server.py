"""The server under 32 clients for a minute, and then under schemathesis: python benchmarks/server.py [MODEL [SRC OLD]]

SRC is the `src` folder of an earlier release, which then serves its model OLD under the same load.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
from common import ASPECTKIT, TEST_A, WORK

from aspectkit.pipeline.data._loading import read_unlabelled
from aspectkit.pipeline.settings._config import Data

CLIENTS, SECONDS = 32, 60
SCHEMATHESIS = Path(__file__).resolve().with_name("schemathesis.toml")


def soak(url: str, server: psutil.Process) -> bool:
    texts, end = read_unlabelled(TEST_A, Data()), time.monotonic() + SECONDS

    def client(seed: int) -> list[tuple[int, float]]:
        rng, answers = random.Random(seed), []
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
            while (began := time.monotonic()) < end:
                body = {"texts": rng.sample(texts, rng.randint(1, 4)), "evidence": rng.random() < 0.25}
                answers.append((http.post("/predict", json=body).status_code, time.monotonic() - began))
        return answers

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients, memory = [pool.submit(client, seed) for seed in range(CLIENTS)], []
        for _ in range(6):
            time.sleep(SECONDS / 6)
            memory.append(round(server.memory_info().rss / 1e6))
    statuses, waits = zip(*(answer for done in clients for answer in done.result()), strict=True)
    median, slowest = np.percentile(waits, [50, 99])
    print(f"Answers by status: {dict(Counter(statuses))}, {len(statuses) / SECONDS:.1f} a second")
    print(f"Wait: median {median:.2f} s, 99th percentile {slowest:.2f} s")
    print(f"Megabytes, every {SECONDS // 6} s: {memory}", flush=True)
    return set(statuses) == {200}


@contextmanager
def serving(model: str, environment: dict[str, str]) -> Iterator[tuple[str, psutil.Process]]:
    command = [*ASPECTKIT, "serve", model, "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as server:
        try:
            yield server.stdout.readline().split()[-1], server
        finally:
            server.terminate()


def main(model: str = str(WORK / "fast"), earlier: str = "", earlier_model: str = "") -> None:
    if earlier:
        print(f"The release in {earlier}")
        with serving(earlier_model, {"PYTHONPATH": earlier}) as (url, server):
            soak(url, server)
    print("This release")
    with serving(model, {}) as (url, server):
        steady = soak(url, server)
        fuzz = [
            shutil.which("schemathesis") or Path(sys.executable).with_name("schemathesis"),
            "--config-file",
            SCHEMATHESIS,
        ]
        checks = ["run", "--seed", "0", f"{url}openapi.json", "--checks", "all"]
        conforms = subprocess.run([*fuzz, *checks], cwd=WORK).returncode == 0
    sys.exit(not (steady and conforms))


if __name__ == "__main__":
    main(*sys.argv[1:])
