import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_predict, cross_val_score
from support import TINY, TOPICS, tagged_rows

import aspectkit


@pytest.fixture(scope="module")
def frame(planted):
    return pd.read_csv(planted / "train.csv")


def test_fit_and_predict_on_frames_and_strings(frame, tmp_path, capsys):
    predictor = aspectkit.fit(frame, preset="linear", settings=TINY, verbose=False)
    assert capsys.readouterr() == ("", "")
    assert (predictor.aspects, predictor.classes) == (("口味", "服务", "价格"), ("未提及", "差评", "好评"))
    part = frame.iloc[[9, 3]]
    assert predictor.predict(part).to_dict() == part[list(predictor.aspects)].to_dict()
    assert predictor.predict("第1批5号客人。菜很难吃。").iloc[0].tolist() == ["差评", "未提及", "未提及"]
    assert np.allclose(predictor.predict_proba(part["评论"])["口味"].sum(axis=1), 1)
    found = predictor.evidence(pd.Series(["", "第一位。店员热情。"], index=["a", "b"]))
    assert found.loc["b"].tolist() == ["服务", "好评", 4, 8, "店员热情"]
    predictor.save(tmp_path / "a")
    aspectkit.load(tmp_path / "a").save(tmp_path / "b")
    assert aspectkit.load(tmp_path / "b").predict(part).equals(predictor.predict(part))


def test_wrong_arguments_raise_input_errors(model):
    with pytest.raises(aspectkit.InputError, match="not int"):
        aspectkit.load(model).predict(3)
    with pytest.raises(aspectkit.InputError, match="DataFrame or a file"):
        aspectkit.fit({"text": []})
    with pytest.raises(aspectkit.InputError, match="not a saved model"):
        aspectkit.load(model / "members")


@pytest.mark.parametrize("numbers", [False, True])
def test_the_estimator_works_in_cross_val_score(frame, numbers):
    labels = frame.iloc[:, 4:]
    if numbers:
        labels = labels.map({"未提及": -2, "差评": -1, "好评": 1}.get).to_numpy()
    estimator = aspectkit.AspectClassifier("linear", settings=TINY)
    assert cross_val_score(estimator, frame["评论"].tolist(), labels, cv=2, error_score="raise").min() > 0.9


def test_the_estimator_with_one_aspect_and_scikit_learns_scorers(frame):
    mentioned = frame[frame["口味"] != "未提及"]
    estimator = aspectkit.AspectClassifier("linear", settings=TINY)
    with pytest.raises(NotFittedError):
        clone(estimator).predict(["好"])
    for labels in (mentioned["口味"], (mentioned["口味"] == "好评").astype(int), mentioned["口味"] == "好评"):
        for scoring in ("accuracy", "neg_log_loss"):
            scores = cross_val_score(estimator, mentioned[["评论"]], labels, cv=2, scoring=scoring, error_score="raise")
            assert scores.min() > (0.9 if scoring == "accuracy" else -0.4)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "aspectkit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "predict" in result.stdout
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "sklearn", "numpy"}


def test_a_missing_extra_is_answered_with_its_install_command(planted, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(aspectkit.InputError, match=r'pip install "\.\[bert\]"'):
        aspectkit.fit(planted / "train.csv", preset="bert")


def test_a_fitted_estimator_goes_through_joblib(planted, tmp_path):
    train = pd.read_csv(planted / "train.csv")
    fitted = aspectkit.AspectClassifier("fast", settings=TINY).fit(train["评论"], train.iloc[:, 4:])
    joblib.dump(fitted, tmp_path / "estimator")
    copy = joblib.load(tmp_path / "estimator")
    np.testing.assert_allclose(copy.predict_proba(train["评论"]), fitted.predict_proba(train["评论"]), atol=1e-6)
    copy.predictor_.save(tmp_path / "model")
    assert aspectkit.load(tmp_path / "model").aspects == ("口味", "服务", "价格")


def test_cross_val_predict_gives_probabilities_of_recoded_labels(planted):
    train = pd.read_csv(planted / "train.csv")
    y = train.iloc[:, 4:].replace({"未提及": -2, "差评": -1, "好评": 1}).to_numpy(dtype=int, copy=True)
    y[:, 2] = np.where(y[:, 2] == -1, -2, y[:, 2])
    estimator = aspectkit.AspectClassifier("linear", settings=TINY)
    parts = cross_val_predict(estimator, train["评论"], y, cv=2, method="predict_proba")
    assert [part.shape[1] for part in parts] == [3, 3, 2]
    for part, column in zip(parts, y.T, strict=True):
        assert (np.unique(column)[part.argmax(1)] == column).mean() > 0.9


def test_the_estimator_gives_nan_for_not_mentioned_under_the_official_names(frame):
    y = frame.iloc[:, 4:].map({"未提及": np.nan, "差评": -1, "好评": 1}.get)
    y.columns = ["dish_taste", "service_waiters_attitude", "price_level"]
    fitted = aspectkit.AspectClassifier("linear", settings=TINY).fit(frame["评论"], y)
    np.testing.assert_array_equal(fitted.predict(frame["评论"]), y)
    np.testing.assert_array_equal(fitted.classes_[0], [-1, 1, np.nan])
    assert fitted.predict_proba(["店员热情"])[0].argmax() == 2
    assert fitted.score(frame["评论"], y) == 1


def test_the_estimator_takes_a_sparse_y_and_the_text_column_that_it_is_told(frame):
    y = sparse.csr_matrix((frame.iloc[:, 4:] == "差评").astype(int))
    X = pd.DataFrame({"review": frame["评论"].to_numpy()[::-1], "said": frame["评论"]})
    fitted = aspectkit.AspectClassifier("linear", settings=TINY | {"data.text_column": "said"}).fit(X, y)
    predicted = fitted.predict(X)
    assert sparse.issparse(predicted)
    assert (predicted != y).nnz == 0
    assert fitted.score(X, y) == 1


def test_reviews_in_another_language_get_no_verdict_or_are_refused(model):
    with pytest.warns(UserWarning, match="cannot read"):
        labels = aspectkit.load(model).predict(["The food was awful", "菜很难吃"])
    assert labels["口味"].tolist() == ["未提及", "差评"]
    with pytest.raises(aspectkit.InputError, match="cannot read"):
        aspectkit.load(model).predict(["The food was awful"] * 10)


def test_byte_strings_are_read_as_text(frame, model):
    predictor = aspectkit.fit(frame.map(lambda cell: str(cell).encode()), preset="linear", settings=TINY)
    assert predictor.classes == ("未提及", "差评", "好评")
    assert predictor.predict(["菜很难吃".encode()]).equals(predictor.predict("菜很难吃"))


@pytest.mark.parametrize(("kind", "container"), [(int, list), (int, np.array), (str, tuple)])
def test_label_sets_come_back_in_their_type_and_a_null_list_is_unlabelled(kind, container, tmp_path, capsys):
    frame = pd.DataFrame(tagged_rows(120, 1))
    sets = [container([kind(list(TOPICS).index(label)) for label in labels]) for labels in frame["labels"]]
    frame["labels"] = pd.Series([None if row % 2 else labels for row, labels in enumerate(sets)], dtype=object)
    aspectkit.fit(frame, preset="linear", settings=TINY).save(tmp_path / "model")
    predictor = aspectkit.load(tmp_path / "model")
    assert "60 rows have no label at all" in capsys.readouterr().err
    assert list(map(set, predictor.predict(frame)["labels"]))[::2] == list(map(set, sets))[::2]
    for found in (predictor.classes, predictor.predict_proba(frame)["label"], predictor.evidence(frame)["label"]):
        assert set(found) == set(map(kind, range(len(TOPICS))))


def test_numbers_with_nan_come_back_as_numbers_with_nan(frame, tmp_path):
    y = frame.iloc[:, 4:].map({"未提及": np.nan, "差评": -1, "好评": 1}.get)
    aspectkit.fit(y.assign(text=frame["评论"]), preset="linear", settings=TINY).save(tmp_path / "model")
    predictor = aspectkit.load(tmp_path / "model")
    for numbers in (False, True):
        pd.testing.assert_frame_equal(predictor.predict(frame["评论"], numbers=numbers), y)
    assert predictor.predict_proba("菜很难吃")["口味", -1][0] > 0.5
    assert predictor.evidence("菜很难吃")["label"].tolist()[0] == -1
    fitted = aspectkit.AspectClassifier("linear", settings=TINY).fit(frame["评论"], y)
    np.testing.assert_array_equal(fitted.predict(frame["评论"]), y)
