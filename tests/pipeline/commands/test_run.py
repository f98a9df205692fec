import json
import shutil
import signal
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
from support import COMMAND, SAMPLE, TINY, cli, options, read_csv, read_records, refusal, write_csv

from aspectkit.pipeline.data._data_folder import find_files
from aspectkit.support._storage import locked

LINEAR = ["--preset", "linear", *options(TINY)]


def test_a_run_writes_submissions_and_reports(finished_run):
    out, result = finished_run
    assert sorted(path.name for path in (out / "submissions").glob("[!.]*")) == [
        "submission_test.csv",
        "submission_testa.csv",
    ]
    submission = out / "submissions" / "submission_test.csv"
    assert "60 rows in the official form" in cli("check", submission, SAMPLE / "test.csv").out
    assert [row[:2] for row in read_csv(submission)] == [row[:2] for row in read_csv(SAMPLE / "test.csv")]
    reports = out / "cv_folds" / "reports"
    card = json.loads(cli("evaluate", SAMPLE / "test.csv", submission, "--json").out)
    assert card == json.loads((reports / "test.json").read_text())
    assert f"test.csv: mean macro-F1 {card['macro_f1']:.4f}" in result.out
    assert len(read_records(reports / "cross_validation.csv")) == 80
    assert len(read_records(out / "cv_folds" / "oof.csv")) == 240
    assert (reports / "report.html").is_file()


def test_a_rerun_skips_what_is_finished(finished_run, tmp_path):
    out = shutil.copytree(finished_run[0], tmp_path / "out")
    shutil.rmtree(out / "cv_folds" / "competition" / "fold-1")
    messages = cli("run", SAMPLE, "--out", out, *options(TINY)).err
    for skipped in ("already pretrained", "already trained", "are cached", "1 of 2 folds are already", "is up to date"):
        assert skipped in messages
    assert "already finished" not in cli("run", SAMPLE, "--out", out, *options(TINY | {"training.max_steps": 1})).err


def test_a_test_files_labels_and_text_touch_nothing(finished_run, tmp_path):
    data, out = shutil.copytree(SAMPLE, tmp_path / "data"), shutil.copytree(finished_run[0], tmp_path / "out")
    header, *rows = read_csv(data / "test.csv")
    write_csv(data / "test.csv", [header, *([row[0], "别的话", *["1"] * 20] for row in rows)])
    assert "2 of 2 folds are already finished" in cli("run", data, "--out", out, *options(TINY)).err
    manifests = [(folder / "cv_folds" / "model" / "manifest.json").read_bytes() for folder in (out, finished_run[0])]
    assert manifests[0] == manifests[1]


def test_a_killed_run_of_parallel_folds_ends_as_an_undisturbed_one(finished_run, tmp_path):
    shutil.copytree(finished_run[0] / "cv_folds" / "cache", tmp_path / "cv_folds" / "cache")
    arguments = ["run", str(SAMPLE), "--out", str(tmp_path), *options(TINY | {"jobs": 2})]
    for sign in ("cv_folds/*/fold-*/checkpoint.*", "cv_folds/model", "submissions/*.csv"):
        with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not list(tmp_path.glob(sign)):
                time.sleep(0.01)
            process.kill()
        assert process.returncode == -signal.SIGKILL
    assert "2 of 2 folds are already finished" in cli(*arguments).err
    for submission in finished_run[0].glob("submissions/*.csv"):
        assert (tmp_path / "submissions" / submission.name).read_bytes() == submission.read_bytes()
    ours, theirs = (
        np.load(out / "cv_folds" / "model" / "held_out.npz")["scores"] for out in (tmp_path, finished_run[0])
    )
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_time_budget_ends_with_a_submission_from_the_finished_folds(finished_run, tmp_path, jobs):
    out = shutil.copytree(finished_run[0], tmp_path / "out")
    shutil.rmtree(out / "cv_folds" / "competition" / "fold-0")
    messages = cli("run", SAMPLE, "--out", out, "--minutes", 0, *options(TINY | {"jobs": jobs})).err
    assert "going on with 1 of 2 folds" in messages
    assert len(read_records(out / "cv_folds" / "oof.csv")) == 120
    cli("check", out / "submissions" / "submission_test.csv", SAMPLE / "test.csv")
    cli("predict", out, SAMPLE / "test.csv", "--out", tmp_path / "p.csv")


def test_with_no_time_at_all_each_member_finishes_one_fold(planted, tmp_path):
    blend = {"members.bert": False, "members.competition": False, "members.fast": "{}", "training.max_steps": 3}
    result = cli("run", planted, "--out", tmp_path, "--preset", "best", "--minutes", 0, *options(TINY | blend))
    assert "going on with 1 of 2 folds" in result.err
    assert len(read_records(tmp_path / "submissions" / "submission_test.csv")) == 60


def test_a_disk_that_is_too_small_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**6))
    messages = cli("run", "--out", tmp_path / "out", *options(TINY), code=1).err
    assert "Estimate" in messages
    assert "put --cache on another disk" in messages
    assert not (tmp_path / "out").exists()


def test_official_names_are_found_at_any_depth(tmp_path):
    for name in ("trainingset", "validationset", "testa", "testb"):
        write_csv(tmp_path / f"ai_{name}" / "inner" / f"sentiment_analysis_{name}.csv", [["id"]])
    write_csv(tmp_path / "elsewhere" / "test_notes.csv", [["id"]])
    files = find_files(tmp_path)
    assert [path.stem[19:] for path in (files.train, files.valid, *files.tests, *files.test_a)] == [
        "trainingset",
        "validationset",
        "testa",
        "testb",
        "testa",
    ]


@pytest.mark.parametrize("file", ["train.csv", "valid.csv", "test.csv"])
def test_a_bad_file_is_refused_before_any_training(tmp_path, file):
    data = shutil.copytree(SAMPLE, tmp_path / "data")
    rows = read_csv(data / file)
    rows[4][17] = "2"
    write_csv(data / file, rows)
    assert f"{file}, row 5, column 'dish_taste': '2'" in refusal("run", data, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_two_runs_cannot_share_a_folder(planted, tmp_path):
    with locked(tmp_path / "cv_folds"):
        assert "another aspectkit command" in refusal("run", planted, "--out", tmp_path, *LINEAR)


def test_the_validation_file_is_scored_held_out_or_joined(tmp_path):
    def held_out(**settings):
        result = cli("run", "--out", tmp_path, *LINEAR, *options(settings))
        assert "model-written" in result.err
        return len(read_records(tmp_path / "cv_folds" / "oof.csv")), "Validation file:" in result.out

    assert held_out(**{"folds.count": 1}) == (60, True)
    assert held_out(**{"folds.join_valid": "true"}) == (300, False)
    assert held_out() == (240, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[3:], "byte order mark"),
        (lambda data: data.replace(b"\n", b"\r\n"), "not CRLF"),
        (lambda data: data.replace(b"cleaness", b"cleanness"), "column 16: expected environment_cleaness"),
        (lambda data: data.replace(b"\n0,", b"\n99,"), "row 2, column 'id'"),
        (lambda data: data.rpartition(b",")[0] + b",1.0\n", "row 61, column 'others_willing_to_consume_again'"),
        (lambda data: data.rpartition(b"\n59,")[0] + b"\n", "fewer rows"),
    ],
)
def test_check_names_each_departure(tmp_path, change, message):
    (tmp_path / "s.csv").write_bytes(change((SAMPLE / "test.csv").read_bytes()))
    assert message in refusal("check", tmp_path / "s.csv", SAMPLE / "test.csv")


def test_evaluate_matches_rows_by_id_and_compare_agrees(tmp_path):
    header, *rows = read_csv(SAMPLE / "test.csv")
    turned = write_csv(tmp_path / "turned.csv", [header, *([row[0], "", *row[2:]] for row in rows[::-1])])
    silent = write_csv(tmp_path / "silent.csv", [header, *([*row[:2], *["-2"] * 20] for row in rows)])
    assert "mean macro-F1 1.0000" in cli("evaluate", SAMPLE / "test.csv", turned).out
    result = json.loads(cli("compare", SAMPLE / "test.csv", silent, turned, "--json").out)
    assert result["second"] == 1
    assert result["interval"][0] > 0.5
    assert "another review" in refusal("evaluate", SAMPLE / "test.csv", SAMPLE / "valid.csv")
    assert "no prediction for id '0'" in refusal(
        "evaluate", SAMPLE / "test.csv", write_csv(turned, [header, *rows[1:]])
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "training.epoch=3"], "Did you mean training.epochs"),
        (["--set", "epochs=3"], "training.epochs"),
        (["--set", "training.epochs=-1"], "greater than 0"),
        (["--set", "training"], "key=value"),
        (["--preset", "quick"], "competition, paper"),
        (["--config", "missing.toml"], "missing.toml"),
        (["--preset", "best", "--set", "members.fast.folds.count=2"], "share `folds`"),
        (["--preset", "fast", "--set", "device=cuda:99"], "no such GPU"),
    ],
)
def test_a_wrong_setting_is_answered_with_the_right_ones(tmp_path, arguments, message):
    assert message in refusal("run", "--out", tmp_path, *arguments)
