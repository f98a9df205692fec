"""What is asked of Ray, on a cluster with GPUs that is only described."""

import os
from types import SimpleNamespace

import pytest

from aspectkit.pipeline.runtime import _cluster

NODES = [{"Alive": True, "Resources": {"CPU": 4}}, {"Alive": True, "Resources": {"CPU": 8, "GPU": 2}}]


@pytest.mark.parametrize(
    ("device", "keep_workers", "expected"),
    [("auto", False, (2, 1, 1)), ("auto", True, (2, 1, 0)), ("cuda", False, (2, 1, 1)), ("cpu", False, (12, 0, 0))],
)
def test_a_head_without_a_gpu_asks_for_the_nodes(device, keep_workers, expected, tmp_path, monkeypatch):
    asked = {}
    ray = SimpleNamespace(nodes=lambda: NODES, remote=lambda **options: asked.update(options) or (lambda work: work))
    monkeypatch.setattr(_cluster, "connect", lambda address: ray)
    with _cluster.Cluster("auto", tmp_path, device, keep_workers=keep_workers) as cluster:
        assert (cluster.slots, asked["num_gpus"], asked["max_calls"]) == expected


@pytest.mark.parametrize(("gpu", "visible"), [(True, "1"), (False, "")])
def test_a_task_that_asked_for_no_gpu_sees_none(gpu, visible, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert _cluster._on_node(tmp_path, tmp_path, gpu, os.getenv, "CUDA_VISIBLE_DEVICES") == visible
