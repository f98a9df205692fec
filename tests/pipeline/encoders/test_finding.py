"""Finding an encoder on disk or on the hub."""

import shutil
import socket
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
import pytest

import aspectkit
from aspectkit.pipeline.encoders._catalogue import CATALOGUE, ENGLISH
from aspectkit.pipeline.encoders._finding import find, is_installed

PINNED, MAIN = CATALOGUE[ENGLISH].revision, "a" * 40


@pytest.fixture
def hub(tiny_bert, tmp_path, monkeypatch):
    """A hub that has the tiny encoder in these revisions, and an empty cache."""
    revisions = {PINNED: PINNED, "main": MAIN}

    def download(name, revision, allow_patterns):
        if (revision := revision or "main") not in revisions:
            raise huggingface_hub.errors.LocalEntryNotFoundError("no such revision")
        root = tmp_path / f"models--{name.replace('/', '--')}"
        folder = root / "snapshots" / revisions[revision]
        folder.mkdir(parents=True, exist_ok=True)
        (root / "refs").mkdir(exist_ok=True)
        (root / "refs" / revision).write_text(revisions[revision])
        patterns = [allow_patterns] if isinstance(allow_patterns, str) else allow_patterns
        for file in tiny_bert.iterdir():
            if any(fnmatch(file.name, pattern) for pattern in patterns):
                shutil.copy(file, folder)
        return str(folder)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("aspectkit.support._hub._answers", lambda endpoint: True)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, revision: download(name, revision, file))
    return revisions


def test_the_pinned_revision_is_downloaded_once_with_its_terms(hub, capsys, monkeypatch):
    assert not is_installed(ENGLISH)
    assert find(ENGLISH).name == PINNED
    assert "non-commercial" in capsys.readouterr().err
    asked = []
    monkeypatch.setattr("aspectkit.support._hub._answers", asked.append)
    assert is_installed(ENGLISH)
    assert find(ENGLISH).name == PINNED
    assert (asked, capsys.readouterr().err) == ([], "")


def test_a_model_of_the_users_choice_does_not_follow_its_main_branch(hub):
    assert find("somebody/encoder").name == MAIN
    hub["main"] = "b" * 40
    assert find("somebody/encoder").name == MAIN


def test_a_mirror_with_only_the_main_branch_serves_and_then_is_not_needed(hub, monkeypatch):
    del hub[PINNED]
    assert find(ENGLISH).name == MAIN
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert find(ENGLISH).name == MAIN


def test_a_configuration_without_weights_is_not_installed(hub, monkeypatch):
    Path(find(ENGLISH), "model.safetensors").unlink()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert not is_installed(ENGLISH)
    with pytest.raises(aspectkit.InputError, match="HF_HUB_OFFLINE is set"):
        find(ENGLISH)


def test_a_silent_hub_is_not_waited_for(monkeypatch):
    monkeypatch.setattr("aspectkit.support._hub._SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(aspectkit.InputError, match=r"does not answer.*HF_ENDPOINT.*--set vectors\.encoder=FOLDER"):
            find("nobody/nothing", "vectors.encoder")
