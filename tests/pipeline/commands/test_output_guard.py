"""The guard on `--out` replaces only what aspectkit wrote and nobody changed, and replaces it whole."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from aspectkit.errors import InputError
from aspectkit.support._outputs import RECEIPTS, OutputFiles, OutputFolder, is_ours


def write(texts, **options):
    with OutputFiles(*texts, **options).replacing() as drafts:
        for draft, text in zip(drafts, texts.values(), strict=True):
            if text is not None:
                draft.write_text(text)


def write_folder(folder, text, **options):
    with OutputFolder(folder, **options).replacing() as draft:
        (draft / "members").mkdir()
        (draft / "members" / "weights").write_text(text)


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir() if path.name != RECEIPTS}


def test_our_own_files_are_replaced_even_after_the_folder_has_moved(tmp_path):
    write({tmp_path / "a" / "x.csv": "1", tmp_path / "a" / "y.csv": "1"})
    moved = shutil.copytree(tmp_path / "a", tmp_path / "b")
    write({moved / "x.csv": "2", moved / "y.csv": None})
    assert contents(moved) == {"x.csv": "2"}
    assert is_ours(moved / "x.csv")


@pytest.mark.parametrize("earlier", [False, True])
def test_an_edited_file_is_left_alone(tmp_path, earlier):
    write({(path := tmp_path / "x.csv"): "1"})
    path.write_text("2")
    with pytest.raises(InputError, match="changed since"):
        OutputFiles(path, earlier=earlier)
    assert not is_ours(path)


def test_a_users_file_is_left_alone_even_if_it_appears_during_the_work(tmp_path):
    with pytest.raises(InputError, match="no record"), OutputFiles(tmp_path / "x.csv").replacing() as (draft,):
        draft.write_text("ours")
        (tmp_path / "x.csv").write_text("mine")
    assert contents(tmp_path) == {"x.csv": "mine"}


def test_a_copy_of_our_file_under_another_name_is_the_users(tmp_path):
    write({tmp_path / "x.csv": "1"})
    with pytest.raises(InputError, match="no record"):
        OutputFiles(shutil.copyfile(tmp_path / "x.csv", tmp_path / "kept.csv"))


def test_an_empty_file_holds_nothing_to_lose(tmp_path):
    (tmp_path / "x.csv").touch()
    write({tmp_path / "x.csv": "1"})
    assert contents(tmp_path) == {"x.csv": "1"}


def test_what_an_earlier_release_wrote_is_kept_once(tmp_path):
    (tmp_path / "x.csv").write_text("old")
    (tmp_path / "x.earlier.csv").write_text("older")
    for text in "12":
        write({tmp_path / "x.csv": text}, earlier=True)
    assert contents(tmp_path) == {"x.csv": "2", "x.earlier.csv": "older", "x.earlier2.csv": "old"}


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    write({tmp_path / "x.csv": "1"})
    (tmp_path / "link.csv").hardlink_to(tmp_path / "x.csv")
    with pytest.raises(InputError, match="also an input"):
        OutputFiles(tmp_path / "x.csv", inputs=[None, tmp_path / "link.csv"])
    with pytest.raises(InputError, match="is inside"):
        OutputFolder(tmp_path / "model", inputs=[tmp_path / "model" / "cache"])


def test_a_full_disk_leaves_the_earlier_set_whole(tmp_path):
    write({tmp_path / "x": "1", tmp_path / "y": "1"})
    with pytest.raises(OSError, match="No space"), OutputFiles(tmp_path / "x", tmp_path / "y").replacing() as drafts:
        drafts[0].write_text("2")
        raise OSError(28, "No space left on device")
    assert contents(tmp_path) == {"x": "1", "y": "1"}


def test_a_file_that_windows_will_not_let_go_is_named_and_the_set_stays_whole(tmp_path, monkeypatch):
    write({tmp_path / "report.html": "1", tmp_path / "report.xlsx": "1"})
    rename = Path.rename

    def as_on_windows(source, target):
        if source == tmp_path / "report.xlsx":
            raise PermissionError(13, "The process cannot access the file")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", as_on_windows)
    with pytest.raises(InputError, match=r"/report\.xlsx: read-only, or open in another program"):
        write({tmp_path / "report.html": "2", tmp_path / "report.xlsx": "2"})
    assert contents(tmp_path) == {"report.html": "1", "report.xlsx": "1"}


def test_a_second_command_on_the_same_result_is_refused_and_one_beside_it_is_not(tmp_path):
    with OutputFiles(tmp_path / "x").replacing() as (draft,):
        draft.write_text("1")
        with pytest.raises(InputError, match="another aspectkit command"):
            write({tmp_path / "x": "2"})
        write({tmp_path / "y": "2"})
    assert contents(tmp_path) == {"x": "1", "y": "2"}


@pytest.mark.parametrize("moment", ["os._exit(9)", "outputs.Path.rename = last_rename"])
def test_a_killed_command_loses_nothing_and_its_draft_is_cleared(tmp_path, moment):
    write_folder(tmp_path / "model", "1")
    script = f"""
import os, aspectkit.support._outputs as outputs
def last_rename(source, target):
    os.rename(source, target)
    os._exit(9)
with outputs.OutputFolder(outputs.Path({str(tmp_path / "model")!r})).replacing() as draft:
    (draft / "half").write_text("2")
    {moment}
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    write({tmp_path / "x": "1"})
    assert contents(tmp_path) == {"model": False, "x": "1"}
    assert contents(tmp_path / "model" / "members") == {"weights": "1"}


def test_a_folder_is_replaced_despite_what_file_managers_leave(tmp_path):
    write_folder(tmp_path / "model", "1")
    for name in ("desktop.ini", "members/Thumbs.db", ".DS_Store"):
        (tmp_path / "model" / name).write_text("x")
    write_folder(tmp_path / "model", "2")
    assert contents(tmp_path / "model" / "members") == {"weights": "2"}


@pytest.mark.parametrize("name", ["notes.txt", "members/notes.txt", "members/weights"])
def test_a_folder_with_anything_of_the_users_is_left_alone(tmp_path, name):
    write_folder(tmp_path / "model", "1")
    (tmp_path / "model" / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        OutputFolder(tmp_path / "model", parts=["members/*"])


def test_another_result_inside_a_folder_is_no_part_of_it(tmp_path):
    write_folder(tmp_path / "model", "1")
    write({tmp_path / "model" / "predictions.csv": "1"})
    with pytest.raises(InputError, match=r"holds predictions\.csv"):
        OutputFolder(tmp_path / "model")


def test_a_folder_without_receipts_is_known_by_its_parts(tmp_path):
    write_folder(tmp_path / "model", "1")
    (tmp_path / "model" / RECEIPTS).unlink()
    with pytest.raises(InputError, match="would be lost"):
        OutputFolder(tmp_path / "model")
    write_folder(tmp_path / "model", "2", parts=["members/*"])
    assert contents(tmp_path / "model" / "members") == {"weights": "2"}
