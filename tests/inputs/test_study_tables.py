"""What the library makes of the tables of real studies: blank labels, codes for gaps, and cases unlike training."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bayesdecide as bd
from bayesdecide.analysis.checks import table
from bayesdecide.analysis.checks.record import Evidence

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

CODES = np.arange(90) % 3
X = pd.DataFrame(np.random.default_rng(0).normal(100 + 2 * CODES[:, None], 3, (90, 2)), columns=["length", "radius"])
y = pd.Series(np.array(["east", "north", "west"])[CODES])
BLANK = np.arange(90) % 10 == 0


def fit(X, y, **options):
    return bd.BayesClassifier(bd.Gaussian(), draws=20, random_state=0).fit(X, y, **options)


def finding(check, clf):
    return check(Evidence(clf.model_, clf.model_.sample, None))


UNLABELLED = {
    "None": (y.astype(object).where(~BLANK, None), y),
    "NaN in a list": (y.mask(BLANK).tolist(), y),
    "spaces": (np.where(BLANK, " ", y.tolist()), y),
    "category": (y.astype("category").mask(BLANK), y),
    "nullable": (pd.Series(CODES, dtype="Int64").mask(BLANK), CODES),
    "floats": (np.where(BLANK, np.nan, CODES), CODES.astype(float)),
    "polars": (pl.Series([None if blank else int(code) for blank, code in zip(BLANK, CODES, strict=True)]), CODES),
    "masked numbers": (np.ma.masked_equal(np.where(BLANK, -1, CODES), -1), CODES),
    "masked text": (np.ma.array(np.where(BLANK, "?", y.tolist()), mask=BLANK), y),
    "masked in a list": (list(np.ma.array(CODES, mask=BLANK)), CODES),
}


@pytest.mark.parametrize("kind", UNLABELLED)
@pytest.mark.parametrize("rows", [X, X.to_numpy()], ids=["frame", "array"])
def test_unlabelled_rows_are_counted_however_they_are_marked(kind, rows):
    given, labels = UNLABELLED[kind]
    with pytest.warns(UserWarning, match="9 of the 90 rows are unlabelled"):
        clf = fit(rows, given)
        expected = fit(rows, [None if blank else label for label, blank in zip(labels.tolist(), BLANK, strict=True)])
    assert repr(clf.classes_.tolist()) == repr(expected.classes_.tolist())
    np.testing.assert_allclose(clf.predict_proba(rows), expected.predict_proba(rows))


def test_an_unlabelled_row_needs_no_group():
    groups = [None if blank else f"p{n // 6}" for n, blank in enumerate(BLANK)]
    with pytest.warns(UserWarning, match="unlabelled"):
        sample = fit(X, y.mask(BLANK), groups=groups).model_.sample
    assert [sample.group_names[code] for code in sample.groups] == list(filter(None, groups))
    assert len(set(sample.doubtful.groups) - set(sample.groups)) == 9


def test_labels_that_are_all_blank_or_too_few_are_refused():
    with pytest.raises(ValueError, match="in every row"):
        fit(X, [None] * 90)
    with pytest.raises(ValueError, match="90 rows and 89 values"):
        fit(X, y.mask(BLANK)[1:])


def test_unlabelled_test_rows_are_not_scored():
    clf, cases = fit(X[::-2], y[::-2]), X.set_axis(X.index + 100)
    with pytest.warns(UserWarning, match="9 of the 90 rows are unlabelled"):
        result = bd.evaluate(clf, cases, y.mask(BLANK))
    assert (result.n, result.error) == (81, pytest.approx((clf.predict(X) != y)[~BLANK].mean()))
    assert result.probabilities.index.equals(cases.index[~BLANK])


def test_a_doubtful_label_is_named():
    with pytest.warns(UserWarning, match=r"'east\?', 'east'"):
        fit(X, y.mask(y.index == 0, "east?"))


@pytest.mark.parametrize("call", ["predict", "predict_proba", "predict_log_proba", "decide", "predictive"])
def test_what_training_never_showed_is_named(call, tmp_path):
    training = X.assign(smokes=np.where(X["length"] > 101, "y", "n"), dose=np.where(BLANK, np.nan, 0.1))
    clf = fit(training, y)
    if call == "decide":
        clf.save(tmp_path / "model.nc")
        clf = bd.load(tmp_path / "model.nc")
    cases, method = training[:3], getattr(clf, call)
    method(cases.astype({"dose": np.float32}))
    with pytest.warns(UserWarning, match="'smokes' has 'yes', not seen in training.*'n', 'y'") as caught:
        method(cases.assign(smokes=["yes", "n", None]))
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=r"'dose' has 0\.0, 7\.0, but was always 0\.1 in training"):
        method(cases.assign(dose=[7, 0.1, 0]))


def test_only_a_column_that_never_varies_is_constant():
    late, lone = np.arange(90) == 89, np.where(np.arange(90) == 70, 5.0, np.nan)
    clf = fit(np.c_[X, late, lone, np.full(90, 3)], y)
    assert [column.constant for column in clf.model_.schema.columns] == [None, None, None, None, 3]
    with pytest.warns(UserWarning, match=r"'x4' has 4\.0"):
        clf.predict(np.array([[100, 100, 1, 1, 4.0]]))


@pytest.mark.parametrize(("code", "classes"), [(0, ["west"]), (-999, ["east", "west"]), (888, ["north"])])
def test_a_code_in_place_of_a_measurement_is_named(code, classes):
    coded = X.assign(radius=X["radius"].mask(y.isin(classes), code).mask(BLANK))
    names = ", ".join(map(repr, classes))
    with pytest.warns(UserWarning, match=f"'radius' is {code} throughout the class {names},.*--missing {code}"):
        clf = fit(coded, y)
    check = bd.diagnose(clf).named("codes for unmeasured")
    assert (check.verdict, check.numbers) == ("fail", {"columns": ["radius"], "classes": [classes]})


@pytest.mark.parametrize("n_coded", [4, 10_000])
def test_a_code_is_found_in_a_long_table_whatever_the_size_of_its_class(n_coded):
    coded = np.arange(20_000) % (20_000 // n_coded) == 1
    with pytest.warns(UserWarning, match="'x0' is 0 throughout the class True"):
        fit(np.where(coded, 0, np.random.default_rng(0).normal(50, 5, 20_000))[:, None], coded)


def honest_columns():
    rng = np.random.default_rng(1)
    return {
        "indicator": np.ones(90),
        "sparse": rng.normal(8, 1, 90) * (rng.random(90) < 0.4),
        "count": rng.poisson(3, 90),
        "trace": rng.exponential(1, 90),
        "signed": rng.uniform(-1, 1, 90),
        "scale": rng.choice([1, 2, 3, 4, 5], 90, p=[0.1, 0.6, 0.1, 0.1, 0.1]),
    }


@pytest.mark.parametrize("kind", honest_columns())
def test_an_honest_zero_raises_no_alarm(kind):
    clf = fit(X.assign(extra=np.where(y == "west", 0, honest_columns()[kind])), y)
    assert finding(table.codes_for_unmeasured, clf).verdict == "pass"


def test_one_patient_s_repeated_value_is_no_code():
    clf = fit(X.assign(radius=X["radius"].mask(y == "west", 30)), y, groups=np.where(y == "west", -1, X.index))
    assert finding(table.codes_for_unmeasured, clf).verdict == "pass"


@pytest.mark.parametrize("column", [X["radius"], pd.Series(["a", "b"] * 45)], ids=["measurement", "category"])
def test_gaps_that_depend_on_the_class_are_named(column):
    holes = X.assign(length=X["length"].mask(BLANK), extra=column.mask((y == "west") & (X.index < 45)))
    check = bd.diagnose(fit(holes.drop(columns="radius"), y)).named("missing by class")
    assert (check.verdict, check.numbers["columns"]) == ("warn", ["extra"])
    assert "50% of 'west' and 0% of the other rows" in check.message


def test_gaps_at_random_raise_no_alarm_even_if_a_patient_s_rows_share_them():
    rng, rows = np.random.default_rng(0), np.repeat(range(90), 8)
    for _ in range(10):
        holes = X.assign(colour=np.where(rng.random(90) < 0.3, None, "dark")).iloc[rows]
        assert finding(table.missing_by_class, fit(holes, y[rows], groups=rows)).verdict == "pass"
