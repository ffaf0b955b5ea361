"""`SpamClassifier` behaves as scikit-learn's users expect."""

import re
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from postprior_model import Settings, TokenizerOptions
from postprior_model.sklearn import SpamClassifier
from tests.support.processes import ROOT
from tests.support.samples import rows

X, Y = ([row[name] for row in rows(60, 60)] for name in ("text", "label"))
UNSEEN = [row["text"] for row in rows(10, 10, start=500)]


@pytest.fixture(scope="module")
def expected():
    probability = SpamClassifier().fit(X, Y).predict_proba(UNSEEN)
    assert probability[:10, 1].mean() > 0.8 > 0.2 > probability[10:, 1].mean()
    return probability


@pytest.mark.parametrize(
    "check",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_estimators_unfitted",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_the_checks_that_need_no_numeric_input_pass(check):
    assert is_classifier(SpamClassifier())
    getattr(estimator_checks, check)("SpamClassifier", SpamClassifier())


def test_every_setting_is_a_parameter_with_its_default():
    defaults = dict(Settings()) | dict(TokenizerOptions()) | {"prior": None, "spam_label": None}
    assert SpamClassifier().get_params() == defaults


def test_repeated_rows_count_as_in_multinomial_nb():
    texts, labels = [*X, *[X[0]] * 5, X[0]], [*Y, *["spam"] * 5, "ham"]
    textbook = {"tokenizer": "words-1", "ngram_max": 1, "term_counts": True, "alpha": 1}
    ours = SpamClassifier(combine="sum", calibration="none", **textbook).fit(texts, labels)
    theirs = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels)
    assert ours.classifier_.messages == {"spam": 65, "ham": 61}
    assert ours.predict_log_proba(UNSEEN) == pytest.approx(theirs.predict_log_proba(UNSEEN))


@pytest.mark.parametrize(
    ("spam", "ham", "parameters"),
    [
        (1, 0, {}),
        (True, False, {}),
        ("Spam", "wanted", {}),
        ("junk", "ok", {"spam_label": "junk"}),
        (-1, 1, {"spam_label": -1}),
    ],
)
def test_any_two_labels_give_the_same_model(expected, spam, ham, parameters):
    model = SpamClassifier(**parameters).fit(X, [spam if y == "spam" else ham for y in Y])
    probability = model.predict_proba(UNSEEN)
    assert probability[:, model.classes_.tolist().index(spam)] == pytest.approx(expected[:, 1])
    assert model.predict(UNSEEN).tolist() == [spam if p > 0.5 else ham for p in expected[:, 1]]
    assert ((model.decision_function(UNSEEN) > 0) == (probability[:, 1] > 0.5)).all()


@pytest.mark.parametrize(
    "container",
    [tuple, np.array, lambda x: pd.Series(x, index=range(len(x), 0, -1)), pd.DataFrame, iter],
)
def test_any_container_of_texts_will_do(expected, container):
    model = SpamClassifier().fit(container(X), pd.Series(Y, dtype="category"))
    assert (model.predict_proba(container(UNSEEN)) == expected).all()


def test_partial_fits_add_up_to_one_fit_and_a_fit_starts_afresh(expected):
    model = SpamClassifier()
    for start in range(0, len(X), 50):
        model.partial_fit(X[start : start + 50], Y[start : start + 50], classes=["spam", "ham"])
        model.predict(UNSEEN)
    assert (model.predict_proba(UNSEEN) == expected).all()
    assert (model.fit(X, Y).predict_proba(UNSEEN) == expected).all()


@pytest.mark.parametrize(
    ("texts", "labels", "reason"),
    [
        ("one text", ["spam"], "not one"),
        (["a", None], ["spam", "ham"], "NoneType"),
        (["a", "b"], ["spam"], "inconsistent"),
        (["a", "b"], ["spam", "eggs"], "eggs"),
        (np.array([["a", "b"]]), ["spam"], "one column"),
    ],
)
def test_bad_rows_are_refused_and_nothing_of_them_is_learned(texts, labels, reason):
    model = SpamClassifier().fit(X[50:70], Y[50:70])
    with pytest.raises(ValueError, match=reason):
        model.partial_fit(texts, labels)
    assert model.classifier_.messages == {"spam": 10, "ham": 10}


@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 2]])
def test_it_takes_two_classes(labels):
    with pytest.raises(ValueError, match="binary"):
        SpamClassifier().fit(X[:3], labels)


def test_it_works_in_a_pipeline_a_parallel_search_and_a_file(tmp_path, expected):
    pipeline = make_pipeline(FunctionTransformer(np.char.lower), SpamClassifier())
    grid = {"spamclassifier__alpha": np.array([0.03, 1e6])}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", n_jobs=2, error_score="raise")
    assert search.fit(np.char.upper(X), Y).best_score_ > 0.95

    model = SpamClassifier().fit(X, Y)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model")
    assert (loaded.predict_proba(UNSEEN) == expected).all()
    assert loaded.partial_fit(X[:1], Y[:1]).classifier_.messages["spam"] == 61
    with pytest.raises(NotFittedError):
        clone(model).predict(UNSEEN)


def test_the_worked_example_shows_what_it_says(tmp_path):
    command = [sys.executable, ROOT / "examples/prior_shift.py", tmp_path / "plot.png"]
    printed = subprocess.check_output(command, text=True, env={"MPLCONFIGDIR": str(tmp_path)})
    plain, calibrated, before, after = map(float, re.findall(r"log loss ([\d.]+)", printed))
    assert calibrated < plain / 2
    assert after < before / 2
    low, high = map(float, re.search(r"from ([\d.]+)% to ([\d.]+)%", printed).groups())
    assert low < 2 < high
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
