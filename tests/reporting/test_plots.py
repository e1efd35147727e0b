"""The plots, by what they draw."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import bayesdecide as bd
from bayesdecide import plots

from_densities = bd.BayesClassifier.from_densities
X, y = bd.datasets.ripley("train")


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture(scope="module")
def clf():
    return bd.BayesClassifier(bd.Gaussian(), random_state=0).fit(X, y)


def area(collection):
    """The area of filled polygons, by the shoelace formula."""
    outlines = [polygon.T for path in collection.get_paths() for polygon in path.to_polygons()]
    return abs(sum(u @ np.roll(v, 1) - v @ np.roll(u, 1) for u, v in outlines)) / 2


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_shaded_area_is_the_handbooks_error(ax):
    handbook = from_densities({1: stats.norm(-1), 2: stats.norm(1)}, [0.6, 0.4])
    assert plots.densities(handbook, limits=(-6, 6), ax=ax) is ax
    first, second, boundary = ax.lines
    assert_allclose(first.get_ydata(), 0.6 * stats.norm(-1).pdf(first.get_xdata()))
    assert_allclose(second.get_ydata(), 0.4 * stats.norm(1).pdf(second.get_xdata()))
    assert boundary.get_xdata()[0] == pytest.approx(0.202733, abs=0.01)
    assert sum(map(area, ax.collections)) == pytest.approx(0.153783, abs=1e-3)


def test_counts_are_drawn_as_steps(ax):
    plots.densities(from_densities({"a": stats.poisson(2), "b": stats.poisson(6)}), ax=ax)
    x, height = ax.lines[0].get_data()
    assert_allclose(height, stats.poisson(2).pmf(np.round(x)) / 2)


def test_the_reject_band_is_where_the_rule_rejects(ax):
    """The log odds are 2 x0 whatever x1, so a cost of 0.2 rejects |x0| < ln(4) / 2."""
    known = from_densities({k: stats.multivariate_normal([k, 0, 0]) for k in (-1, 1)})
    plots.decision_regions(known, features=[0, "x1"], reject_cost=0.2, limits=((-2, 2), (0, 1)), ax=ax)
    assert legend(ax) == ["-1", "1", "don't know"]
    side = 2 - np.log(4) / 2
    assert_allclose([area(region) for region in ax.collections[:3]], [side, side, np.log(4)], atol=0.01)


def test_the_dashed_lines_are_the_boundarys_credible_limits(clf, ax):
    plots.decision_regions(clf, X, y, ax=ax)
    *_, limit, _, first, second = ax.collections
    points = pd.DataFrame(limit.get_paths()[0].vertices, columns=X.columns)
    assert np.median(clf.predictive(points).lower.sel(label=0)) == pytest.approx(0.5, abs=0.01)
    assert len(first.get_offsets()) + len(second.get_offsets()) == len(X)


def test_one_case(clf, ax):
    plots.case(clf, X.iloc[200], ax=ax)
    result = clf.predictive(X[200:201]).isel(obs=0).sortby("probability", ascending=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == result.label.values.astype(str).tolist()
    assert_allclose([point.get_xdata()[0] for point in ax.lines], result.probability)
    assert_allclose([bar.get_segments()[0][:, 0] for bar in ax.collections], np.c_[result.lower, result.upper])


def test_measured_plots_take_a_classifier_or_its_evaluation(clf):
    test = bd.datasets.ripley("test")
    evaluation = bd.evaluate(clf, *test)
    left, right, both = Figure().subplots(1, 3)
    assert_allclose(
        plots.calibration(clf, *test, ax=left).collections[1].get_offsets(),
        evaluation.calibration[["predicted", "observed"]],
    )
    assert_allclose(
        plots.error_reject(evaluation, ax=right).lines[0].get_xydata()[-1], [0, evaluation.error], atol=1e-12
    )
    assert legend(plots.error_reject(bd.evaluate({"_a": clf, "b": clf}, *test), ax=both)) == ["_a", "b"]


def test_words_stay_words():
    names = ["$x^$", "_hidden", r"\$<b>"]
    known = from_densities(
        {name: stats.multivariate_normal([k, 0]) for k, name in enumerate(names)}, features=["$a_$", "$b^$"]
    )
    figure = Figure(layout="constrained")
    first, second, third = figure.subplots(3)
    assert set(names) <= set(legend(plots.densities(known, ax=first)))
    assert set(names) <= set(legend(plots.decision_regions(known, ax=second)))
    plots.case(known, {"$a_$": 1, "$b^$": 0}, ax=third)
    figure.savefig(io.BytesIO())  # Mathtext would raise here.


def test_without_axes_a_plot_makes_its_own_figure(clf):
    from matplotlib import pyplot

    ax = plots.densities(clf, "ys")
    assert pyplot.fignum_exists(ax.figure.number) and ax.get_xlabel() == "ys"
    pyplot.close(ax.figure)


def test_what_cannot_be_drawn_is_explained(clf, ax):
    bare = from_densities({k: lambda x, k=k: stats.norm.logpdf(x[:, 0], k) for k in (0, 1)})
    plots.densities(bare, limits=(-3, 3), ax=ax)
    with pytest.raises(NotImplementedError, match="limits="):
        plots.densities(bare, ax=ax)
    with pytest.raises(ValueError, match="needs 2 different"):
        plots.decision_regions(bare, limits=(0, 1), ax=ax)
    with pytest.raises(ValueError, match="no feature 'zs'"):
        plots.densities(clf, "zs", ax=ax)
    with pytest.raises(ValueError, match="one case"):
        plots.case(clf, X, ax=ax)


def test_the_curves_of_one_class(clf):
    evaluation = bd.evaluate(clf, class_prior=[0.99, 0.01], loss=[[0, 1], [99, 0]])
    first, second, third = Figure().subplots(1, 3)
    curve, operating, _ = plots.roc(evaluation, ax=first).lines
    assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(evaluation.auc[1])
    assert_allclose(
        operating.get_xydata(), [[evaluation.class_decision_error[0], 1 - evaluation.class_decision_error[1]]]
    )
    expected = evaluation.net_benefit.query("label == 1")[["net_benefit", "treat_all", "treat_none"]]
    assert_allclose([line.get_ydata() for line in plots.decision_curve(evaluation, ax=second).lines], expected.T)
    assert legend(second) == ["classifier", "treat all", "treat none"] and second.get_xscale() == "log"
    assert plots.class_calibration(evaluation, ax=third).get_xlim()[0] < 0.001 and third.get_yscale() == "logit"
    assert legend(plots.decision_curve({"a": clf, "b": clf}, label=0, ax=second))[0] == "a"
    with pytest.raises(ValueError, match="label must be"):
        plots.roc(evaluation, label="cat", ax=first)


def test_a_plot_with_no_marks_of_some_kind_leaves_its_neighbours_their_room():
    rows = np.r_[np.linspace(-1, 1, 50), np.linspace(9, 11, 50)][:, None]
    perfect = bd.BayesClassifier(bd.Gaussian(), random_state=0).fit(rows, np.arange(100) // 50)
    figure = Figure((13, 4), layout="constrained")
    last = plots.class_calibration(perfect, ax=figure.subplots(1, 3)[2])
    figure.draw_without_rendering()
    assert last.get_position().width > 0.25
