"""More than one machine, played by processes on loopback: Ray, torchrun and PostgreSQL."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import optuna
import psutil
import pytest
from safetensors.numpy import load_file
from support import COMMAND, SAMPLE, TINY, cli, folder_contents, free_port, options, refusal

LINEAR = ["--preset", "linear", *options(TINY)]


@pytest.fixture(scope="module")
def cluster():
    """Two nodes of one core each."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on Linux too
        patch.setenv("RAY_TMPDIR", home)
        import ray
        from ray.cluster_utils import Cluster

        # Ray's API server, which tasks do not need, asks the cloud's metadata service even with usage stats off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        nodes = Cluster()
        try:
            for _ in range(2):
                nodes.add_node(num_cpus=1, object_store_memory=10**8, include_dashboard=False, no_monitor=True)
            yield nodes.address
        finally:
            ray.shutdown()
            nodes.shutdown()


def kill_a_worker_after_its_first_epoch(out, killed):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and not list(out.glob("cv_folds/*/fold-*/checkpoint.*")):
        time.sleep(0.01)
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if not killed and "ray::_on_node" in " ".join(process.cmdline()):
                process.kill()
                killed.append(process)


def test_a_run_on_a_cluster_that_loses_a_worker_ends_as_the_local_one(cluster, finished_run, tmp_path):
    shutil.copytree(finished_run[0] / "cv_folds" / "cache", tmp_path / "cv_folds" / "cache")
    killed = []
    threading.Thread(target=kill_a_worker_after_its_first_epoch, args=(tmp_path, killed), daemon=True).start()
    cli("run", SAMPLE, "--out", tmp_path, "--cluster", cluster, *options(TINY | {"jobs": 2}))
    assert killed
    ours, local = (np.load(out / "cv_folds/model/held_out.npz")["scores"] for out in (tmp_path, finished_run[0]))
    assert np.array_equal(ours, local)
    assert folder_contents(tmp_path / "submissions") == folder_contents(finished_run[0] / "submissions")


def test_prediction_shards_come_back_in_order(cluster, model, planted, tmp_path, monkeypatch):
    monkeypatch.setattr("aspectkit.features.tables._columns._PART_ROWS", 30)
    predict = ["predict", model, planted / "new.csv", "--probabilities", "--evidence", "--out"]
    cli(*predict, tmp_path / "here.csv")
    monkeypatch.setattr("aspectkit.pipeline.commands._predict.write_arrays", None)  # in this process alone
    cli(*predict, tmp_path / "there.csv", "--cluster", cluster)
    assert (tmp_path / "here.csv").read_bytes() == (tmp_path / "there.csv").read_bytes()


def trials_in(storage):
    return [(trial.params, trial.value) for trial in optuna.load_study(study_name="aspectkit", storage=storage).trials]


@pytest.fixture(scope="module")
def local_trials(planted, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    cli("tune", planted, "--trials", 4, "--out", out, *LINEAR)
    return trials_in(f"sqlite:///{out}/study.db")


def test_trials_on_a_cluster_are_the_local_ones(cluster, local_trials, planted, tmp_path):
    cli("tune", planted, "--trials", 4, "--out", tmp_path, "--cluster", cluster, *LINEAR, "--set", "jobs=2")
    assert trials_in(f"sqlite:///{tmp_path}/study.db") == local_trials


def test_a_cluster_that_is_not_there_is_refused(model, planted, tmp_path, monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    predict = ["predict", model, planted / "new.csv", "--out", tmp_path / "p.csv", "--cluster"]
    assert "no Ray cluster answers" in refusal(*predict, f"127.0.0.1:{free_port()}")
    assert "HOST:PORT" in refusal(*predict, "localhost")


def test_elmo_under_torchrun_takes_the_steps_of_one_process(tmp_path, monkeypatch):
    """In fp32, since bf16 rounds half a batch otherwise than a whole one."""
    monkeypatch.setattr("aspectkit.support._threads.has_bf16", lambda device: False)
    script = tmp_path / "in_fp32.py"
    script.write_text(
        "import runpy\nfrom aspectkit.support import _threads\n_threads.has_bf16 = lambda device: False\n"
        "runpy.run_module('aspectkit', run_name='__main__')\n"
    )
    settings = options(TINY | {"elmo.max_steps": 8, "elmo.negatives": 50, "elmo.batch_words": 60})
    pretrain = ["elmo", "pretrain", str(SAMPLE / "testa.csv"), *settings, "--out"]
    cli(*pretrain, tmp_path / "one")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    result = subprocess.run(
        [*torchrun, f"--master-port={free_port()}", script, *pretrain, tmp_path / "two"],
        env=os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("held-out perplexity") == result.stdout.count("ELMo:") == 1
    one, two = (load_file(tmp_path / name / "elmo.safetensors") for name in ("one", "two"))
    # Adam turns the rounding noise of a gradient near zero into a whole step, so a few weights may differ.
    assert np.mean(np.concatenate([np.abs(one[name] - two[name]).ravel() for name in one]) < 1e-4) > 0.99


@pytest.fixture
def postgres():
    found = [shutil.which("pg_ctl"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))]
    if not (program := next(filter(None, found), None)):
        assert not os.environ.get("CI"), "CI must have PostgreSQL"
        pytest.skip("needs PostgreSQL's pg_ctl")
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            subprocess.run([program, "-s", "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        control("initdb", "-o", "--auth=trust --username=tuner --no-sync")
        control("start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield f"postgresql+psycopg://tuner@127.0.0.1:{port}/postgres"
        finally:
            control("stop", "-m", "immediate")


def test_two_tuners_share_a_postgresql_study(postgres, local_trials, planted, tmp_path):
    tune = [*COMMAND, "tune", planted, "--trials", "2", "--storage", postgres, *LINEAR, "--out"]
    tuners = [subprocess.Popen([*tune, tmp_path / name]) for name in ("a", "b")]
    assert [tuner.wait() for tuner in tuners] == [0, 0]
    assert trials_in(postgres) == local_trials
