"""A competitor's loop: every run is kept, ranked and blended honestly, and submitted in the competition's form."""

import json
import random
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import optuna
import pytest
from conftest import CLAUSES, planted_rows
from optuna.distributions import CategoricalDistribution
from support import ROOT, SAMPLE, TINY, cli, options, read_csv, read_records, refusal, write_csv

import aspectkit
from aspectkit.pipeline.commands._stored_run import recipe_digest
from aspectkit.pipeline.settings._presets import make_plan
from aspectkit.pipeline.system._system import System

L = ["--preset", "linear", "--set", "folds.count=2", "--set", "jobs=1"]
WORDS = ["未提及", "差评", "好评"]
ENGLISH = dict(zip(WORDS, ["not mentioned", "negative", "positive"], strict=True))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def board(*folders):
    return json.loads(cli("leaderboard", *folders, "--json").out)


def diagnostics(model):
    return json.loads((model / "diagnostics.json").read_text(encoding="utf-8"))


def noisy(rows, seed=0):
    """With a fifth of the labels redrawn, so that no model is perfect."""
    rng = random.Random(seed)
    labels = ([rng.choice(WORDS) if rng.random() < 0.2 else word for word in row[4:]] for row in rows[1:])
    return [
        ["id", "评论", *CLAUSES],
        *([n, row[3], *own] for n, (row, own) in enumerate(zip(rows[1:], labels, strict=True))),
    ]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name, count, seed in (("train", 120, 1), ("valid", 40, 4), ("test", 60, 2)):
        write_csv(folder / f"{name}.csv", noisy(planted_rows(count, seed)))
    return folder


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    """Two good runs, and as the latest one that has learnt next to nothing."""
    out = tmp_path_factory.mktemp("loop")
    for settings in ({}, {"linear.c": 0.05}, {"linear.ngrams": 2}):
        cli("run", data, "--out", out, *L, *options(settings))
    return out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def no_prediction(monkeypatch):
    monkeypatch.setattr("aspectkit.pipeline.system._saved_model._read_member", None)
    monkeypatch.setattr(System, "scores", None)


# Every run is kept.


def test_a_run_with_the_folder_forgotten_keeps_the_last_one_and_the_users_files(data, tmp_path):
    cli("run", data, "--out", tmp_path, *L)
    notes = write_csv(tmp_path / "cv_folds" / "reports" / "my notes.csv", [["mine"]])
    before = contents(tmp_path)
    assert "kept as" in cli("run", "--out", tmp_path, *L).err
    assert contents(tmp_path / "runs" / "1-linear") == before
    assert read_csv(notes) == [["mine"]]
    assert aspectkit.load(tmp_path / "runs" / "1-linear").aspects == tuple(CLAUSES)
    cli("check", tmp_path / "submissions" / "submission_test.csv", SAMPLE / "test.csv")

    cli("run", data, "--out", tmp_path, *L)
    assert [path.name for path in tmp_path.glob("submissions/*.csv")] == ["submission_test.csv"]
    assert [len(group["runs"]) for group in board(tmp_path)["groups"]] == [2, 1]


def test_a_users_files_with_a_runs_names_are_kept(data, tmp_path):
    for name in ("oof.csv", "folds.json"):
        write_csv(tmp_path / "cv_folds" / name, [["mine"]])
    cli("run", data, "--out", tmp_path, *L)
    assert [read_csv(path) for path in tmp_path.glob("cv_folds/*.earlier.*")] == [[["mine"]]] * 2


def test_the_key_of_a_taught_run_follows_the_model_that_teaches(out, model):
    plan = make_plan("fast", {"distil.teacher": str(out)})
    before = recipe_digest(plan)
    shutil.copytree(model, out / "model")
    assert recipe_digest(plan) != before


def test_a_rerun_is_the_same_run_and_a_return_to_earlier_settings_trains_nothing(data, out):
    cli("run", data, "--out", out, *L, "--set", "linear.ngrams=2")
    assert sorted(path.name for path in (out / "runs").iterdir()) == ["1-linear", "2-linear"]
    messages = cli("run", data, "--out", out, *L).err
    assert "2 of 2 folds are already finished" in messages
    assert "is up to date" in messages


def test_a_run_that_fails_leaves_the_last_one_in_place(data, out, monkeypatch):
    submission = (out / "submissions" / "submission_test.csv").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("aspectkit.pipeline.commands._run_folder.RunFolder.replace", lambda _: (out / "missing").stat())
        for _ in range(2):
            refusal("run", data, "--out", out, *L, "--set", "linear.c=0.1")
    assert (out / "submissions" / "submission_test.csv").read_bytes() == submission
    assert sorted(run["name"] for run in board(out)["groups"][0]["runs"]) == ["1-linear", "2-linear", "3-linear"]
    write_csv(out / "submissions" / "submission_test.csv", [["edited meanwhile"]])
    cli("run", data, "--out", out, *L, "--set", "linear.c=0.1")
    assert read_csv(out / "runs" / "3-linear" / "submissions" / "submission_test.csv") == [["edited meanwhile"]]


def test_a_test_file_from_another_domain_is_warned_of(data, tmp_path):
    shutil.copy(data / "train.csv", tmp_path)
    write_csv(
        tmp_path / "test.csv", [["id", "评论"], *([n, f"这款手机电池续航太短，屏幕第{n}天就坏了"] for n in range(30))]
    )
    assert "unlike the model's training text" in cli("run", tmp_path, "--out", tmp_path / "out", *L).err


def test_a_teacher_labels_the_folders_test_reviews(data, finished, tmp_path):
    teacher = f"distil.teacher='{finished / 'runs' / '1-linear'}'"
    small = ["--preset", "fast", *options(TINY | {"training.max_steps": 2})]
    assert "60 unlabelled reviews" in cli("run", data, "--out", tmp_path, *small, "--set", teacher).err
    (student,) = board(tmp_path)["unscored"]
    assert student["held_out"] is None
    assert student["validation"] > 0


def test_the_model_report_has_the_validation_score_and_the_aspects_names(tmp_path):
    cli("run", SAMPLE, "--out", tmp_path, *L)
    page = (tmp_path / "cv_folds" / "reports" / "report.html").read_text(encoding="utf-8")
    assert f"{diagnostics(tmp_path / 'cv_folds' / 'model')['validation']['macro_f1']:.3f}" in page
    assert "service_waiters_attitude" in page


# The leaderboard, and compare.


def test_the_leaderboard_ranks_runs_and_tells_a_gain_from_luck(data, out, no_prediction):
    (group,) = board(out)["groups"]
    leader, close, poor = group["runs"]
    assert leader["held_out"] >= close["held_out"] > poor["held_out"]
    assert (poor["name"], poor["settings"]) == ("3-linear", {"linear.ngrams": 2})
    assert close["behind"]["interval"][0] <= 0 < poor["behind"]["interval"][0]
    assert poor["validation"] == diagnostics(out / "cv_folds" / "model")["validation"]["macro_f1"]
    assert poor["minutes"] is not None
    assert "may be luck" in cli("leaderboard", out).out
    assert "口味" in (out / "leaderboard.html").read_text(encoding="utf-8")

    for name in ("", "cv_folds/oof.csv"):
        rivals = (out / name, out / "runs" / leader["name"] / name)
        result = json.loads(cli("compare", data / "train.csv", *rivals, "--json").out)
        assert {key: result[key] for key in poor["behind"]} == poor["behind"]
        assert np.mean([gain["difference"] for gain in result["aspects"].values()]) == pytest.approx(
            result["difference"]
        )


def test_runs_are_compared_on_the_validation_and_test_files_and_with_files(data, out, tmp_path, no_prediction):
    first = out / "runs" / "1-linear"
    scored = diagnostics(out / "cv_folds" / "model")["validation"]["rows"]
    assert f"on {scored} reviews" in cli("compare", data / "valid.csv", out, first).out
    submission = first / "submissions" / "submission_test.csv"
    assert json.loads(cli("compare", data / "test.csv", first, submission, "--json").out)["difference"] == 0
    elsewhere = shutil.copy(first / "cv_folds" / "oof.csv", tmp_path)
    assert "more than luck" in cli("compare", data / "train.csv", out, elsewhere).out
    unseen = write_csv(tmp_path / "unseen.csv", noisy(planted_rows(20, 9)))
    assert "none of its labelled rows" in refusal("compare", unseen, out, first)


def test_the_leaderboard_loads_no_torch(out):
    code = "import sys; from aspectkit.pipeline.cli._main import make_app; make_app()(standalone_mode=False);"
    subprocess.run([sys.executable, "-c", f"{code} assert 'torch' not in sys.modules", "leaderboard", out], check=True)


@pytest.mark.parametrize("release", ["0.1", "0.3"])
def test_stored_runs_and_studies_appear_and_stay_whole(release, finished, tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "stored" / release, tmp_path / "stored")
    found = board(stored)
    (run,) = (run for group in found["groups"] for run in group["runs"] if run["folder"] == str(stored / "run"))
    assert run["held_out"] == diagnostics(stored / "run" / "cv_folds" / "model")["score"]["macro_f1"]
    assert "folds.neighbours" not in json.dumps(board(stored, finished))
    assert [study["trials"] for study in found["studies"]] == [2]

    before = {
        path: data for path, data in contents(stored / "run").items() if not {"cache", "run.json"} & {*path.parts}
    }
    cli("run", stored / "data", "--out", stored / "run", *L)
    assert before.items() <= contents(stored / "run" / "runs" / "1-best").items()


# Blends.


def test_a_blend_is_a_run_and_loads_no_model(data, out, tmp_path, no_prediction):
    assert "Over linear alone" in cli("blend", out / "runs" / "1-linear", out, "--out", tmp_path / "b").out
    cli("blend", tmp_path / "b", out / "runs" / "2-linear", out, "--out", tmp_path / "again")
    assert len(diagnostics(tmp_path / "again" / "model")["members"]) == 3
    assert len(read_records(tmp_path / "again" / "cv_folds" / "oof.csv")) == 120
    assert (tmp_path / "again" / "cv_folds" / "reports" / "report.html").is_file()
    cli("check", tmp_path / "again" / "submissions" / "submission_test.csv", data / "test.csv")
    (group,) = board(tmp_path)["groups"]
    assert [run["validation"] > 0.6 for run in group["runs"] if run["preset"] == "blend"] == [True, True]


def test_the_best_members_are_chosen_and_predict_as_they_submit(data, out, tmp_path):
    result = cli("blend", "--best", out, "--out", out)
    assert "Chosen of 3" in result.err
    record = json.loads((out / "cv_folds" / "run.json").read_text(encoding="utf-8"))
    assert set(record["settings"]["sources"]) <= {"1-linear", "2-linear"}
    assert not (out / "cv_folds" / "model").exists()
    assert len(board(out)["groups"][0]["runs"]) == 4
    submitted = read_records(out / "submissions" / "submission_test.csv")
    predicted = aspectkit.load(out).predict([row["评论"] for row in submitted])
    assert predicted["口味"].tolist() == [row["口味"] for row in submitted]


def test_a_folder_holds_one_model_and_only_its_submissions(data, out, tmp_path):
    sources = [shutil.copytree(out / "runs" / name, tmp_path / name) for name in ("1-linear", "2-linear")]
    other = shutil.copy(data / "valid.csv", tmp_path / "testb.csv")
    replaced = (out / "submissions" / "submission_test.csv").read_bytes()
    cli("blend", *sources, "--out", out, "--test", data / "test.csv", "--test", other)
    assert (out / "runs" / "3-linear" / "submissions" / "submission_test.csv").read_bytes() == replaced
    cli("blend", *sources, "--out", out, "--test", other)
    assert [path.name for path in out.glob("submissions/*.csv")] == ["submission_testb.csv"]
    assert len(list(out.glob("runs/4-blend/submissions/*.csv"))) == 2
    twin = write_csv(tmp_path / "elsewhere" / "testb.csv", read_csv(other))
    assert "one name" in refusal("blend", *sources, "--out", out, "--test", other, "--test", twin)
    cli("run", data, "--out", out, *L)
    assert not (out / "model").exists()


def other_tool(folder, data, knows_test):
    """It has seen the training labels."""
    header = ["id", *(f"{aspect}_p_{word}" for aspect in CLAUSES for word in WORDS)]
    for name, source in (("oof.csv", "train.csv"), ("test.csv", "test.csv")):
        rows = read_records(data / source)
        answers = rows if knows_test or name == "oof.csv" else rows[::-1]
        scores = ([0.8 if row[aspect] == word else 0.1 for aspect in CLAUSES for word in WORDS] for row in answers)
        write_csv(folder / name, [header, *([n, *row] for n, row in enumerate(scores))])
    return folder


def test_probabilities_that_were_made_in_sample_are_refused(data, out, tmp_path):
    leaky = other_tool(tmp_path / "leaky", data, knows_test=False)
    message = refusal(
        "blend", out, out / "runs" / "1-linear", leaky, "--out", tmp_path / "b", "--test", data / "test.csv"
    )
    assert f"{leaky}: it scores 1.000 on the held-out rows" in message
    assert not (tmp_path / "b").exists()


def test_a_blend_with_another_tool_is_scored_and_reported_but_cannot_predict(data, out, tmp_path):
    good = other_tool(tmp_path / "good", data, knows_test=True)
    assert "test.csv: mean macro-F1 1.0000" in cli("blend", out, good, "--out", tmp_path / "b").out
    cli("report", tmp_path / "b", "--out", tmp_path / "r.html")
    assert "good/" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "cannot predict" in refusal("predict", tmp_path / "b", data / "test.csv", "--out", tmp_path / "p.csv")


# A held-out score that cannot flatter.


@pytest.fixture(scope="module")
def random_labels(tmp_path_factory):
    """Each review thrice, and a validation file that repeats most of them. Chance is a third."""
    rng, folder = random.Random(0), tmp_path_factory.mktemp("random")
    words = ["".join(rng.choices([chr(0x4E00 + n) for n in range(2000)], k=2)) for _ in range(3000)]
    rows = [["，".join(rng.sample(words, 8)), *rng.choices(WORDS, k=4)] for _ in range(160)]
    header, seen = ["评论", "口味", "服务", "价格", "环境"], rows[:100]
    copies = [
        [edit(text), *labels] for text, *labels in seen for edit in (str, lambda t: f"{t} ", lambda t: t[:9] + t[10:])
    ]
    write_csv(folder / "train.csv", [header, *copies])
    write_csv(folder / "valid.csv", [header, *rows])
    return folder


@pytest.mark.parametrize("folds", [1, 2])
@pytest.mark.parametrize("route", ["train", "run", "tune"])
def test_every_route_scores_at_chance_on_random_labels_with_planted_copies(route, folds, random_labels, tmp_path):
    given = (
        [random_labels / "train.csv", "--valid", random_labels / "valid.csv"] if route == "train" else [random_labels]
    )
    (tmp_path / "loose.toml").write_text("linear.c = 1.0")
    settings = [
        *L,
        "--set",
        f"folds.count={folds}",
        "--config",
        tmp_path / "loose.toml",
        *["--trials", 1] * (route == "tune"),
    ]
    assert "100 " in next(
        line for line in cli(route, *given, "--out", tmp_path / "o", *settings).err.splitlines() if "repeat" in line
    )
    found = board(tmp_path / "o")
    scores = [run[key] for group in found["groups"] for run in group["runs"] for key in ("held_out", "validation")]
    scores += [study["best"]["score"] for study in found["studies"]]
    assert max(scores) < 0.42


def test_a_choice_among_worthless_members_scores_at_chance(random_labels, tmp_path):
    for ngrams in (300, 1000, 3000):
        cli("run", random_labels, "--out", tmp_path, *L, *options({"linear.c": 1.0, "linear.ngrams": ngrams}))
    cli("blend", "--best", tmp_path, "--out", tmp_path)
    assert diagnostics(tmp_path / "model")["score"]["macro_f1"] < 0.42


def test_a_models_own_labels_teach_and_are_never_scored(data, finished, tmp_path):
    new = write_csv(tmp_path / "new.csv", [row[:2] for row in noisy(planted_rows(200, 7))])
    cli("predict", finished / "runs" / "1-linear", new, "--out", tmp_path / "own.csv")
    cli("train", data / "train.csv", tmp_path / "own.csv", "--out", tmp_path / "m", *L)
    assert diagnostics(tmp_path / "m")["score"]["rows"] == 120
    assert len(board(tmp_path / "m", finished / "runs" / "1-linear")["groups"]) == 1


# Any competition's form.


def submitted(folder, sample=None):
    if sample:
        write_csv(folder / "sample_submission.csv", sample)
    cli("run", folder, "--out", folder / "out", *L)
    path = folder / "out" / "submissions" / "submission_test.csv"
    cli("check", path, folder / "test.csv")
    return path


def test_a_wide_sample_gives_its_columns_and_label_words(data, finished, tmp_path):
    folder = shutil.copytree(data, tmp_path / "data")
    path = submitted(folder, [["ID", "价格", "口味", "服务"], *([n, *["Positive"] * 3] for n in range(60))])
    plain = read_records(finished / "runs" / "1-linear" / "submissions" / "submission_test.csv")
    assert path.read_bytes().startswith("ID,价格,口味,服务\n".encode())
    assert read_records(path) == [
        {"ID": row["id"]} | {a: ENGLISH[row[a]].capitalize() for a in CLAUSES} for row in plain
    ]
    write_csv(folder / "sample_submission.csv", [["ID", "答案"], [0, 0.5]])
    assert "must be converted" in cli("run", folder, "--out", folder / "out", *L).err
    assert read_records(path) == plain
    assert "no submission can take its form" in refusal("check", path, folder / "test.csv")

    write_csv(folder / "test.csv", [["Key", "评论"], *([f"k{row['id']}", row["评论"]] for row in plain)])
    submitted(folder, [["row_id", "label"], ["k0_口味", "好评"]])
    assert read_csv(path)[1:] == [[f"k{row['id']}_{aspect}", row[aspect]] for row in plain for aspect in CLAUSES]
    write_csv(path, read_csv(path)[:-1])
    assert "one row for each aspect" in refusal("check", path, folder / "test.csv")


@pytest.mark.parametrize("has_sample", [False, True])
def test_a_long_file_gets_a_long_submission(has_sample, tmp_path):
    header, numbers = ["content_id", "content", "subject", "sentiment_value", "sentiment_word"], {"好评": 1, "差评": -1}
    for name, rows in (("train", planted_rows(120, 1)), ("test", planted_rows(40, 2))):
        cells = ((n, row[3], *pair) for n, row in enumerate(rows[1:]) for pair in zip(CLAUSES, row[4:], strict=True))
        long = [[f"{name}{n}", text, aspect, numbers[word], "词"] for n, text, aspect, word in cells if word in numbers]
        write_csv(tmp_path / f"{name}.csv", [header, *long])
    columns = [name for name in header if name != "content" or not has_sample]
    path = submitted(tmp_path, has_sample and [columns, ["test0", "价格", 1, ""]])
    gold = [
        {name: row[name] for name in columns} | {"sentiment_word": ""} for row in read_records(tmp_path / "test.csv")
    ]
    assert sorted(read_records(path), key=str) == sorted(gold, key=str)
    assert "mean macro-F1 1.0000" in cli("evaluate", tmp_path / "test.csv", path).out
    path.write_text(path.read_text(encoding="utf-8").replace(",价格,", ",外观,"), encoding="utf-8")
    assert "column 'subject': '外观'" in refusal("check", path, tmp_path / "test.csv")


def test_without_a_sample_the_training_files_columns_are_written(tmp_path):
    for name, rows in (("train", planted_rows(120, 1)), ("test", [row[:4] for row in planted_rows(9, 2)])):
        write_csv(tmp_path / f"{name}.csv", [[n or "index", *row[2:]] for n, row in enumerate(rows)])
    assert read_csv(submitted(tmp_path)) == [
        [str(n or "index"), *map(str, r[2:])] for n, r in enumerate(planted_rows(9, 2))
    ]


def test_another_files_submission_with_the_same_ids_is_refused():
    assert "row 2: the reviews differ" in refusal("check", SAMPLE / "valid.csv", SAMPLE / "test.csv")


# Tuning.


def study(out, name="aspectkit"):
    return optuna.load_study(study_name=name, storage=f"sqlite:///{out}/study.db")


def tune(data, out, space, *more, code=0):
    (out / "space.toml").write_text(space)
    return cli("tune", data, "--out", out, "--preset", "linear", "--space", out / "space.toml", *more, code=code)


def test_a_study_begins_with_the_present_settings_and_rechecks_its_best(data, tmp_path):
    (tmp_path / "poor.toml").write_text("linear.ngrams = 2")
    poor = ["--config", tmp_path / "poor.toml", "--trials", 2]
    result = tune(data / "train.csv", tmp_path, "linear.ngrams = [2, 5000]", *poor)
    assert [trial.params for trial in study(tmp_path).get_trials(states=[optuna.trial.TrialState.COMPLETE])] == [
        {"linear.ngrams": 2},
        {"linear.ngrams": 5000},
    ]
    assert "more than luck" in result.out
    recheck = study(tmp_path).user_attrs["recheck"]
    assert recheck["second"] != study(tmp_path).best_value
    assert "need 10 finished trials" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "No trial beat the present settings" in tune(data, tmp_path, "linear.ngrams = [2]", "--trials", 2).out


def test_settings_that_lose_their_recheck_are_not_written(data, tmp_path):
    tune(data, tmp_path, "linear.ngrams = [2]", "--trials", 1)
    lucky = {"params": {"linear.ngrams": 2}, "distributions": {"linear.ngrams": CategoricalDistribution([2])}}
    study(tmp_path).add_trial(optuna.create_trial(value=1.0, **lucky))
    assert "a clear loss" in tune(data, tmp_path, "linear.ngrams = [2]", "--trials", 0).out
    assert tomllib.loads((tmp_path / "best.toml").read_text()) == {"preset": "linear"}


def test_rows_that_move_to_the_validation_file_begin_a_new_round(data, tmp_path):
    folder, space = shutil.copytree(data, tmp_path / "data"), "linear.c = { low = 0.001, high = 1, log = true }"
    (tmp_path / "poor.toml").write_text("linear.c = 1e-6")
    arguments = ["--trials", 2, "--config", tmp_path / "poor.toml"]
    tune(folder, tmp_path, space, *arguments)
    train, valid = read_csv(folder / "train.csv"), read_csv(folder / "valid.csv")
    write_csv(folder / "train.csv", train + valid[1:21])
    write_csv(folder / "valid.csv", valid[:1] + valid[21:])
    assert "A new round, aspectkit-2, as the last had other data" in tune(folder, tmp_path, space, *arguments).err
    assert [trial.params for trial in study(tmp_path, "aspectkit-2").trials] == [{}, study(tmp_path).best_params]
    assert "Another round: aspectkit<" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_set_key_is_held_a_step_is_taken_and_edited_settings_are_kept(data, tmp_path):
    space = "linear.c = [0.1, 1.0]\nlinear.ngrams = { low = 16, high = 256, step = 16 }"
    tune(data, tmp_path, space, "--set", "linear.c=0.5", "--trials", 10, "--sampler", "RandomSampler")
    drawn = [trial.params for trial in study(tmp_path).trials[1:]]
    assert all(list(params) == ["linear.ngrams"] and params["linear.ngrams"] % 16 == 0 for params in drawn)
    assert tomllib.loads((tmp_path / "best.toml").read_text())["linear"]["c"] == 0.5
    assert "importance 100" in (tmp_path / "report.html").read_text(encoding="utf-8")
    (tmp_path / "best.toml").write_text("# mine")
    assert "best-2.toml" in tune(data, tmp_path, space, "--set", "linear.c=0.5", "--trials", 0).out
    assert (tmp_path / "best.toml").read_text() == "# mine"


def test_samplers_pruners_and_distributions_are_optunas_by_name(data, tmp_path):
    space = 'linear.c = { distribution = "CategoricalDistribution", choices = [0.02, 0.1] }'
    result = tune(data, tmp_path, space, "--sampler", "grid", "--pruner", "percentile(percentile = 25)")
    assert result.err.count("Trial ") == 2
    assert "It has bruteforce" in tune(data, tmp_path, space, "--sampler", "best", code=2).err
    assert "linear.c needs a list" in tune(data, tmp_path, "linear.c = { low = 2, high = 1 }", code=2).err


def test_a_study_of_auto_maximises_the_pair_f1_that_it_decides_for(data, tiny_bert, tmp_path):
    settings = [
        "--preset",
        "auto",
        *options({"bert.model": tiny_bert, "training.max_steps": 4, "folds.count": 1, "jobs": 1}),
    ]
    assert "pair F1" in cli("tune", data, "--out", tmp_path, "--trials", 1, *settings).out
    cli("run", data, "--out", tmp_path, "--cache", tmp_path / "cache", *settings)
    assert study(tmp_path).best_value == pytest.approx(diagnostics(tmp_path / "cv_folds" / "model")["score"]["pair_f1"])
