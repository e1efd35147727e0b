"""Which columns matter."""

import numpy as np
import pytest
from catalogue import classifier, fish
from scipy import stats

import bayesdecide as bd


def planted(rows, seed=0):
    """Column 3 tells the class. Column 1 says nothing alone, but cancels its noise. Column 0 nearly repeats it."""
    rng = np.random.default_rng(seed)
    y, X = np.arange(rows) % 2, rng.normal(size=(rows, 6))
    X[:, 3] = 1.5 * y + 0.8 * X[:, 1] + 0.6 * X[:, 3]
    X[:, 0] += X[:, 3]
    return X, y


@pytest.fixture(scope="module")
def linear():
    return classifier(bd.Gaussian("tied")).fit(*planted(600))


def test_the_panel_is_the_planted_one_with_its_true_error(linear):
    table = bd.rank_columns(linear)
    assert table.attrs["panel"] == list(table.index[table["in_panel"]]) == ["x3", "x1"]
    assert table["chosen"].tolist() == [1, 1, 0, 0, 0, 0]
    for size, distance in ((1, 1.5), (2, 2.5)):
        row = table.iloc[size - 1]
        assert abs(row["error"] - stats.norm.cdf(-distance / 2)) < 3 * row["error_se"]
    assert table["log_loss"].iloc[-1] == pytest.approx(bd.evaluate(linear).log_loss)


def test_on_pure_noise_every_panel_errs_at_chance():
    """Were the folds scored on columns that they helped to choose, the error would be near 25%."""
    errors, panels = [], []
    for seed in range(6):
        X, y = np.random.default_rng(seed).normal(size=(60, 80)), np.arange(60) % 2
        table = bd.rank_columns(classifier(bd.Gaussian("diag")).fit(X, y), max_columns=4)
        errors.append(table["error"].iloc[-1])
        panels.append(table.attrs["panel_error"])
    # Cross-validated errors are correlated, which makes their spread about 1.3 times the binomial one.
    assert abs(np.mean(errors) - 0.5) < 3 * 1.3 * np.sqrt(0.25 / 360)
    assert np.mean(panels) > 0.5 - 3 * 1.3 * np.sqrt(0.25 / 360)


def test_a_column_that_only_names_the_individual_does_not_help():
    rng = np.random.default_rng(0)
    person = np.arange(40).repeat(5)
    X = np.column_stack([person, rng.normal(1.5 * (person % 2))])
    clf = classifier(bd.Gaussian(), categorical=[0]).fit(X, person % 2, groups=person)
    assert bd.rank_columns(clf).attrs["panel"] == ["x1"]


def test_a_loaded_model_needs_rows_and_takes_either_kind(linear, tmp_path):
    linear.save(tmp_path / "model.nc")
    loaded = bd.load(tmp_path / "model.nc")
    with pytest.raises(ValueError, match="holds no training rows"):
        bd.rank_columns(loaded)
    assert "training rows" in bd.rank_columns(loaded, *planted(600)).attrs["method"]
    test, prior = planted(800, seed=1), [0.9, 0.1]
    table = bd.rank_columns(loaded, *test, class_prior=prior)
    assert list(table.index[:2]) == ["x3", "x1"]
    assert table.attrs["baseline_error"] == pytest.approx(0.1)
    expected = bd.evaluate(loaded, *test, columns=[1, 3], class_prior=prior)
    assert table.loc["x1", ["log_loss", "error"]].tolist() == pytest.approx([expected.log_loss, expected.error])


def test_a_stack_with_categories_ends_at_its_own_measured_loss():
    clf = classifier(bd.Stack([bd.Gaussian("tied"), bd.Unskewed(bd.Gaussian("diag"))], cv=3)).fit(*fish())
    table = bd.rank_columns(clf)
    assert set(table.index[:2]) == {"length", "mass"}
    assert table["log_loss"].iloc[-1] == pytest.approx(bd.evaluate(clf).log_loss, abs=0.01)


def test_merged_classes_need_only_the_column_that_parts_the_groups():
    X, y = fish(300)
    merged = classifier(bd.Gaussian("tied")).fit(X, y).merged({"south": ["east", "west"]})
    assert bd.rank_columns(merged).index[0] == "mass"
