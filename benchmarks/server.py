"""The server under 32 clients for a minute, and then under schemathesis: python benchmarks/server.py [MODEL]"""

import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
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
    print(f"Answers by status: {dict(Counter(statuses))}; median wait {np.median(waits):.2f} s")
    print(f"Megabytes, every {SECONDS // 6} s: {memory}", flush=True)
    return set(statuses) == {200}


def main() -> None:
    command = [*ASPECTKIT, "serve", sys.argv[1] if sys.argv[1:] else str(WORK / "fast"), "--port", "0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            steady = soak(url, server)
            fuzz = [Path(sys.executable).with_name("schemathesis"), "--config-file", SCHEMATHESIS, "run", "--seed", "0"]
            conforms = subprocess.run([*fuzz, f"{url}openapi.json", "--checks", "all"], cwd=WORK).returncode == 0
        finally:
            server.terminate()
    sys.exit(not (steady and conforms))


if __name__ == "__main__":
    main()
