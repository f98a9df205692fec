"""Local workers end with the command that started them."""

import subprocess
import sys

import psutil

COMMAND = """
import os, time
from aspectkit.pipeline.runtime._workers import LocalWorkers

with LocalWorkers(1, 1) as workers:
    print(workers.submit(os.getpid).result(), flush=True)
    workers.submit(time.sleep, 60).result()
"""
# As on Windows, where an orphan keeps the id of its parent.
AS_ON_WINDOWS = "import os; parent = os.getppid(); os.getppid = lambda: parent"


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_worker_dies_with_a_killed_command(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(AS_ON_WINDOWS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with subprocess.Popen([sys.executable, "-c", COMMAND], stdout=subprocess.PIPE) as command:
        worker = psutil.Process(int(command.stdout.readline()))
        assert not is_gone(worker)
        command.kill()
    for _ in range(100):
        if not is_gone(worker):
            psutil.wait_procs([worker], timeout=0.1)
    assert is_gone(worker)
